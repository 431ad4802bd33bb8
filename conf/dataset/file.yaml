# Your own table: CSV, TSV or ARFF (plain, compressed or in an archive), Parquet or Excel.
defaults: [common/base, _self_]
name: file
reader: tabprobe.data.readers.user_table
path: null
label: null # the column of true labels; without one, the model's own decisions are attacked
schema: null # a YAML file; task=schema writes a first draft
reference: null # a second table of benign rows; `path` is then attacked without a split
encoding: utf-8-sig
decimal: null # "." or ",", where the numbers leave it open
sheet: 0
header: null # true, false, or the names of the columns of a file without one; null looks
member: null # which file of an archive that holds several tables
# For models trained here. A model of your own gets its columns as it knows them.
steps:
  - {_target_: tabprobe.data.steps.SplitTimestamps}
  - {_target_: tabprobe.data.steps.DropIdsAndText}
