# @package dataset
size: 32
schema:
  features:
    "*": {step: 1.0e-9} # the probes are finer than the usual step
