# @package dataset
drop: [] # names or patterns
steps: []
class_names: null # what the report calls the labels, as in {0: normal, 1: hateful}
split:
  test: 0.25
  attacker: 0.5 # of the training rows; 0 gives the target and the attacker the same rows
  group: null # a column whose values each stay on one side of every split
  oversample: true
  oversample_first: false # the paper's order, which hands the attacker the target's own rows
rows: 200
