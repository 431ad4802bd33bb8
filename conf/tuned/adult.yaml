# From `-m task=tune dataset=adult model=xgb,lgb,gb,rf,mlp,surrogate`, to three digits.
xgb: {colsample_bytree: 0.475, learning_rate: 0.16, max_depth: 5, min_child_weight: 1.63}
lgb: {colsample_bytree: 0.424, learning_rate: 0.122, max_depth: 6, min_child_samples: 9}
gb: {learning_rate: 0.145, max_depth: 6, min_samples_leaf: 8}
rf: {max_depth: 9, min_samples_leaf: 1}
mlp: {epochs: 4, learning_rate: 0.00137, weight_decay: 9.03e-06}
surrogate: {epochs: 8, learning_rate: 0.00243, weight_decay: 0.00223}
