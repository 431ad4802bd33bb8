# From `-m task=tune dataset=video model=xgb,lgb,gb,rf,mlp,surrogate`, to three digits.
xgb: {colsample_bytree: 0.43, learning_rate: 0.2, max_depth: 5, min_child_weight: 2.92}
lgb: {colsample_bytree: 0.3, learning_rate: 0.0579, max_depth: 6, min_child_samples: 26}
gb: {learning_rate: 0.088, max_depth: 6, min_samples_leaf: 45}
rf: {max_depth: 8, min_samples_leaf: 11}
mlp: {epochs: 18, learning_rate: 0.0175, weight_decay: 0.00779}
surrogate: {epochs: 12, learning_rate: 0.00587, weight_decay: 2.01e-05}
