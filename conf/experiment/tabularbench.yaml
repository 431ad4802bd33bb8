# @package _global_
# TabularBench's protocol on URL (Simonetto and others, 2024). Add defense=adv_training for its hardened network.
defaults:
  - override /dataset: url_tabularbench
  - override /model: mlp
  - override /attack: caa
  - override /detector: none
source: phishing
norm: l2
epsilon: 0.5
