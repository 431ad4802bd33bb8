name: gb
estimator: sklearn.ensemble.GradientBoostingClassifier
params: {n_estimators: null, max_depth: null, learning_rate: null, min_samples_leaf: null, max_features: null}
# A null above takes the data set's tuned value, or else the one here.
untuned: {n_estimators: 100, max_depth: 4, learning_rate: 0.1, min_samples_leaf: 5, max_features: sqrt}
search:
  max_depth: {low: 2, high: 6}
  learning_rate: {low: 0.02, high: 0.3, log: true}
  min_samples_leaf: {low: 1, high: 50, log: true}
bands: null # names for ranges of its probability, by upper edge
