# From `-m task=tune dataset=url model=xgb,lgb,gb,rf,mlp,surrogate`, to three digits.
xgb: {colsample_bytree: 0.338, learning_rate: 0.154, max_depth: 6, min_child_weight: 1.12}
lgb: {colsample_bytree: 0.363, learning_rate: 0.109, max_depth: 6, min_child_samples: 6}
gb: {learning_rate: 0.127, max_depth: 5, min_samples_leaf: 8}
rf: {max_depth: 9, min_samples_leaf: 1}
mlp: {epochs: 20, learning_rate: 0.00524, weight_decay: 0.0188}
surrogate: {epochs: 15, learning_rate: 0.00226, weight_decay: 0.0145}
