ocscore:
  _target_: tabprobe.detectors.ocscore.OcScore
  false_positive_rate: 0.05 # beside the autoencoder, its rate is used
  pooled: false
