name: rf
estimator: sklearn.ensemble.RandomForestClassifier
params: {n_estimators: null, max_depth: null, min_samples_leaf: null}
# A null above takes the data set's tuned value, or else the one here.
untuned: {n_estimators: 100, max_depth: 8, min_samples_leaf: 2}
search:
  max_depth: {low: 3, high: 9}
  min_samples_leaf: {low: 1, high: 30, log: true}
bands: null # names for ranges of its probability, by upper edge
