# @package _global_
# The protocol of Vo and others (2022): balanced pairs of a source and a start, 50,000 queries each.
defaults:
  - override /attack: rambo
  - override /detector: none
budget: 50000
attack_set: {pairs: true}
