# Knaus and others, 1995; courtesy of the Vanderbilt Department of Biostatistics, hbiostat.org/data.
defaults: [common/base, common/download, _self_]
name: support2
reader: tabprobe.data.readers.plain
label: hospdead
class_names: {0: survives, 1: dies}
# The index, outcomes, and facts known only later.
drop:
  ["Unnamed: 0", death, d.time, slos, charges, totcst, totmcst, avtisst, sfdm2, dnr, dnrday,
   surv2m, surv6m, prg2m, prg6m]
download:
  url: https://raw.githubusercontent.com/sarahmercaldo/MissingDataAndPrediction/ed39fc87fc8e7aa1584d4a693b536b0a6c4272dc/{file}
  sha256:
    support2.csv: fc21c384aa93b312e97cd818075e98c7a6590a6f80dab478631c7c530d11ce01
steps:
  - {_target_: tabprobe.data.steps.ClipOutliers, tail: 0.001}
  - {_target_: tabprobe.data.steps.DropCorrelated, limit: 0.9}
  - {_target_: tabprobe.data.imputation.ImputeByRegression, neighbours: 15}
  - {_target_: tabprobe.data.imputation.ImputeByMedian}
schema:
  features:
    # Who the patient is and what they were admitted with. Bedside measurements can be edited.
    age: {mutable: false}
    sex: {mutable: false}
    race: {mutable: false}
    edu: {mutable: false}
    income: {type: ordinal, levels: [under $11k, $11-$25k, $25-$50k, ">$50k"], mutable: false}
    dzgroup: {mutable: false}
    dzclass: {mutable: false}
    num.co: {mutable: false}
    diabetes: {mutable: false}
    dementia: {mutable: false}
    ca: {mutable: false}
    hday: {mutable: false}
    # Severity scores, computed from the vital signs and laboratory values.
    sps: {learned: true}
    aps: {learned: true}
