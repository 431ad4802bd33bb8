# The grid that `dvc repro` builds. Hyperparameters live in conf/.
datasets: [adult]
models: [xgb, lgb, gb, rf]
attacks: [hsj, boundary, whittle]
seed: 0
