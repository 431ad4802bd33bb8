name: tune
trials: 25 # in all: a resumed study runs only those that are missing
folds: 3
max_rows: 20000
storage: sqlite:///optuna.db
