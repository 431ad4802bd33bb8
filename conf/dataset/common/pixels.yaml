# @package dataset
label: label
split: {attacker: 0, oversample: false}
rows: 50
schema:
  features:
    "*": {type: numeric, min: 0, max: 1, step: 0.000001}
  one_hot: []
