defaults:
  - _self_
  - task: evaluate
  - dataset: adult
  - model: xgb
  - attack: default
  - detector: csad
  - defense: none
  - dependents: default
  - experiment: none
  # What an experiment changes in the chosen attack, data set and defence.
  - optional preset/attack: ${experiment}/${attack}
  - optional preset/dataset: ${experiment}/${dataset}
  - optional preset/defense: ${experiment}/${defense}
  - override hydra/job_logging: disabled

rows: ${dataset.rows} # size of the attack set; under a gate, 2000 unless it is given
budget: null # queries per row; null takes the attack's own
norm: l2 # l0, l1, l2, linf, or cost in money
epsilon: null # sizes of edit at which to report robust accuracy: 0.5 or [0.1,0.5]
target: null # the class or band to reach; null is any other
source: null # the only class or band to attack; null is all
goal: null # for a regressor: {above: 500}, {below: 100}, {change: 30%} or {change: 25}
weak_spots: true # try single edits, and attack again with the most used columns locked
seed: 0
n_jobs: -1
executor: auto # threads, processes, dask, or a Dask scheduler's address as tcp://HOST:PORT
resume: null # the folder of a stopped run to go on from
baseline: null # the folder of an earlier run, whose rows are attacked again and compared
hyperparameters: ${dataset.name} # which file of conf/tuned gives hyperparameters

attack_set:
  surrogate_right: null # the surrogate too must get the rows right; null: when transfer is run
  pairs: false # give each row a target class, and a start from that class
  starts: 1 # starting rows per pair
  hard_above: null # save the pairs that end farther than this as hard_set.csv, hardest first
  hard_set: null # attack the pairs of such a file

gate: # exit with status 3 if robust accuracy at this distance is below this level, or is in doubt
  distance: null
  min_robust_accuracy: null
  no_worse: false # require at least the baseline's, at gate.distance or else at each epsilon
  tolerance: 0 # how far that, or accuracy on other classes, may fall: 0.01 is one percentage point

paths:
  mirror: ${oc.env:TABPROBE_DATA,data} # a directory with copies of the public data sets
  artifacts: artifacts # outputs of the prepare, tune and train tasks, which DVC versions
  cache: .cache

tracking:
  uri: ${oc.env:MLFLOW_TRACKING_URI,'sqlite:///mlflow.db'}
  allow_insecure_http: false # whether credentials may be sent over http:// beyond loopback
  experiment: ${oc.env:MLFLOW_EXPERIMENT_NAME,tabprobe}
  sweep: null # a name that groups runs; a sweep with -m gets one by itself
  swept: [] # the settings that run names start with; a sweep fills in those that it varies
  skip_finished: null # null: only in a sweep

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  help:
    app_name: tabprobe
    header: |
      tabprobe: how easily is a tabular classifier evaded, and would anyone notice?

        tabprobe attack=hsj dataset=hate model=rf
        tabprobe dataset=file dataset.path=loans.csv dataset.label=default model=file model.path=model.json
        tabprobe -m attack=hsj,whittle model=xgb,rf && tabprobe task=compare
    footer: |
      Add --cfg job to a command to see all its settings, such as attack.steps, without running it.
      -m sweeps over lists of values, and --hydra-help gives Hydra's other flags.
