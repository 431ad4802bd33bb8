name: xgb
estimator: xgboost.XGBClassifier
params: {n_estimators: null, max_depth: null, learning_rate: null, min_child_weight: null, colsample_bytree: null}
# A null above takes the data set's tuned value, or else the one here.
untuned: {n_estimators: 100, max_depth: 5, learning_rate: 0.1, min_child_weight: 1, colsample_bytree: 0.8}
search:
  max_depth: {low: 2, high: 6}
  learning_rate: {low: 0.02, high: 0.3, log: true}
  min_child_weight: {low: 1.0, high: 30.0, log: true}
  colsample_bytree: {low: 0.3, high: 1.0}
bands: null # names for ranges of its probability, by upper edge
