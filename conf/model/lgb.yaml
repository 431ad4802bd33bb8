name: lgb
estimator: lightgbm.LGBMClassifier
params:
  {n_estimators: null, max_depth: null, learning_rate: null, min_child_samples: null, colsample_bytree: null,
   verbose: -1, deterministic: true, force_col_wise: true}
# A null above takes the data set's tuned value, or else the one here.
untuned: {n_estimators: 100, max_depth: 6, learning_rate: 0.1, min_child_samples: 20, colsample_bytree: 0.8}
search:
  max_depth: {low: 2, high: 8}
  learning_rate: {low: 0.02, high: 0.3, log: true}
  min_child_samples: {low: 5, high: 100, log: true}
  colsample_bytree: {low: 0.3, high: 1.0}
bands: null # names for ranges of its probability, by upper edge
