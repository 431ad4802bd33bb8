# @package attack
defaults:
  - /preset/attack/rambo_imagenet/hsj@stages.hsj
  - /preset/attack/rambo_imagenet/signopt@stages.signopt
  - _self_
first_measure: last
block_measure: mean
relative: false
first_window: 2000 # with first=signopt, the paper's four iterations are about 1000
first_epsilon: 1
block_window: 1000
block_epsilon: 0.1
percentile: 50
decay: 2
blocks_per_move: 16
