# @package dataset
size: 224
schema:
  features:
    "*": {step: 1.0e-9} # the probes are finer than the usual step
