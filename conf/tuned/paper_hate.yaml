xgb: {n_estimators: 90, max_depth: 3, learning_rate: 1, colsample_bytree: 1}
gb: {n_estimators: 40, max_depth: 7, learning_rate: 2.5, min_samples_leaf: 1, max_features: null}
lgb: {n_estimators: 300, max_depth: 7, learning_rate: 1, colsample_bytree: 1}
rf: {n_estimators: 100, max_depth: 4, min_samples_leaf: 1}
# The paper's learning rate of 0.2 is left out: on standardised Hate, 0.2 gives a constant network.
surrogate: {hidden: [256], weight_decay: 0}
