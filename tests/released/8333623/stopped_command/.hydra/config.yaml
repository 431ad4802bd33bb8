rows: 12
budget: null
norm: l2
epsilon: 0.1
target: null
source: null
goal: null
weak_spots: false
seed: 0
n_jobs: 1
executor: auto
resume: null
baseline: null
hyperparameters: ${dataset.name}
attack_set:
  surrogate_right: null
  pairs: false
  starts: 1
  hard_above: null
  hard_set: null
gate:
  distance: null
  min_robust_accuracy: null
  no_worse: false
  tolerance: 0
paths:
  mirror: ${oc.env:TABPROBE_DATA,data}
  artifacts: artifacts
  cache: .cache
tracking:
  uri: ${oc.env:MLFLOW_TRACKING_URI,'sqlite:///mlflow.db'}
  experiment: ${oc.env:MLFLOW_EXPERIMENT_NAME,tabprobe}
  sweep: null
  swept: []
  skip_finished: null
task:
  name: evaluate
dataset:
  drop: []
  steps:
  - _target_: tabprobe.data.steps.SplitTimestamps
  - _target_: tabprobe.data.steps.DropIdsAndText
  class_names: null
  split:
    test: 0.25
    attacker: 0.5
    group: null
    oversample: true
    oversample_first: false
  rows: 200
  name: file
  reader: tabprobe.data.readers.user_table
  path: table.csv
  label: approved
  schema: null
  reference: null
  encoding: utf-8-sig
  decimal: null
  sheet: 0
  header: null
  member: null
model:
  name: file
  path: booster.ubj
  threshold: null
  bands: null
  allow_pickle: false
  classes: null
  levels: null
  missing: null
attack:
  _target_: tabprobe.attacks.default.Default
  budget: 10000
  proof:
    name: exact
    total_time: 20
  gate_proof:
    name: exact
    total_time: 600
  otherwise: whittle
  scores: false
detector: {}
defense:
  _target_: tabprobe.defenses.base.Defense
dependents:
  _target_: tabprobe.oracle.learned.Learner
  trees: 100
  depth: 6
  learning_rate: 0.1
  nominal_learning_rate: null
  max_levels: 24
  max_rows: 30000
