_target_: tabprobe.attacks.transfer.attack.Transfer
budget: 1
method: gradient # the paper's attack on a surrogate network; or whittle, on a committee of trees

surrogate: {} # changes to conf/model/surrogate.yaml
selector: rf # random, gb, lgb, xgb or rf
k: 2 # columns added per round,
n: 1 # each with this many of those most correlated to it
max_features: 30 # the L0 limit
steps: 15 # of Adam per round
learning_rate: 0.25 # in standard deviations
loss: lead # the margin in logits; or cross_entropy, whose gradient vanishes on sure rows
alpha: 0.1 # the weight of the distance between embeddings
margin: 1.0 # a row stops at this multiple of the surrogate's usual margin on the attacker's rows

# Shallow, broad ensembles: what fools an overfitted one does not carry over.
committee:
  lgb: {n_estimators: 150, max_depth: 2, learning_rate: 0.04, colsample_bytree: 0.15, min_child_samples: 60}
  rf: {n_estimators: 100, max_depth: 4, min_samples_leaf: 40}
committee_attack: {name: whittle, modelling: 0}
committee_margin: 2.1 # likewise
committee_queries: 2000 # to the committee; the target still gets one
