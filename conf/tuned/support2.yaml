# From `-m task=tune dataset=support2 model=xgb,lgb,gb,rf,mlp,surrogate`, to three digits.
xgb: {colsample_bytree: 0.526, learning_rate: 0.0672, max_depth: 2, min_child_weight: 9.14}
lgb: {colsample_bytree: 0.749, learning_rate: 0.0677, max_depth: 2, min_child_samples: 83}
gb: {learning_rate: 0.0417, max_depth: 5, min_samples_leaf: 33}
rf: {max_depth: 9, min_samples_leaf: 13}
mlp: {epochs: 10, learning_rate: 0.000378, weight_decay: 0.000203}
surrogate: {epochs: 10, learning_rate: 0.000378, weight_decay: 0.000203}
