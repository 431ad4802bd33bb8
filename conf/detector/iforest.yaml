iforest:
  _target_: tabprobe.detectors.iforest.IsolationForest
  trees: 100
  false_positive_rate: 0.05 # beside the autoencoder, its rate is used
  pooled: false
