# From `-m task=tune dataset=hate model=xgb,lgb,gb,rf,mlp,surrogate`, to three digits.
xgb: {colsample_bytree: 0.512, learning_rate: 0.0446, max_depth: 2, min_child_weight: 1.08}
lgb: {colsample_bytree: 0.558, learning_rate: 0.0485, max_depth: 2, min_child_samples: 7}
gb: {learning_rate: 0.0438, max_depth: 2, min_samples_leaf: 32}
rf: {max_depth: 9, min_samples_leaf: 29}
mlp: {epochs: 5, learning_rate: 0.000546, weight_decay: 0.00376}
surrogate: {epochs: 8, learning_rate: 0.000386, weight_decay: 0.0111}
