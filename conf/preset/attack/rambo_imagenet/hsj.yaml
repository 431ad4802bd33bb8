# @package attack
probes: 100
warm_up: 0
steps: 1000
# The authors probe at 1 / d of the distance and bisect to d^-1.5, for d = 150,528 pixel values.
radius: 6.64e-6
tolerance: 1.7e-8
