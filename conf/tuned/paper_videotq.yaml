xgb: {n_estimators: 300, max_depth: 5, learning_rate: 1, colsample_bytree: 1}
gb: {n_estimators: 300, max_depth: 5, learning_rate: 1, min_samples_leaf: 1, max_features: null}
lgb: {n_estimators: 200, max_depth: 8, learning_rate: 0.1, colsample_bytree: 1}
rf: {n_estimators: 500, max_depth: 9, min_samples_leaf: 1}
# The paper's learning rate of 0.2 is left out: on standardised Hate, 0.2 gives a constant network.
surrogate: {hidden: [256], activation: prelu, weight_decay: 0}
