# @package _global_
# Itzhakev and others (2024), to the letter where that works. See also conf/preset/*/paper and conf/tuned/paper_*.
defaults:
  - override /detector: paper
hyperparameters: paper_${dataset.name}
attack_set: {surrogate_right: true}
dataset:
  split: {oversample_first: true}
dependents: {trees: 200, learning_rate: 0.01, nominal_learning_rate: 0.1}
