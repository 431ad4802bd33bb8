# @package attack
probes: 100
warm_up: 0
steps: 1000
# The authors probe at 1 / d of the distance and bisect to d^-1.5, for d = 3,072 pixel values.
radius: 0.000326
tolerance: 5.9e-6
