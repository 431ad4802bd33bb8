shap:
  _target_: tabprobe.detectors.shap_range.ShapRange
  method: auto # for a model that is not compiled: surrogate, permutation, or auto to choose
  max_cells: 100000 # benign rows times columns to explain, where SHAP values are sampled
  false_positive_rate: 0.05 # of the calibrated rule; beside the autoencoder, its rate is used
  pooled: false
