# @package attack
defaults:
  - /preset/attack/rambo_cifar10/hsj@stages.hsj
  - /preset/attack/rambo_cifar10/signopt@stages.signopt
  - _self_
first_measure: last
block_measure: mean
relative: false
first_window: 500
first_epsilon: 0.01
block_window: 500
block_epsilon: 0.01
