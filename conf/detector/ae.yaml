ae:
  _target_: tabprobe.detectors.autoencoder.Autoencoder
  width: 64
  epochs: 10
  min_steps: 300 # a small class gets more epochs
  batch_size: 64
  learning_rate: 0.001
  weight_decay: 1.0e-8
  deviations: 2 # the threshold: mean plus this many deviations of held-out benign error
  pooled: false
