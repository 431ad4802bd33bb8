# As csad, but the autoencoder gets the paper's ten epochs however small its class is.
defaults: [_self_, iforest, shap]
ae:
  _target_: tabprobe.detectors.autoencoder.Autoencoder
  width: 64
  epochs: 10
  min_steps: 0
  batch_size: 64
  learning_rate: 0.001
  weight_decay: 1.0e-8
  deviations: 2
