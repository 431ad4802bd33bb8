# Each detector per predicted class and, for comparison, fitted once on all rows.
defaults: [ae, iforest, shap, _self_]
ae_pooled: {like: ae, pooled: true}
iforest_pooled: {like: iforest, pooled: true}
shap_pooled: {like: shap, pooled: true}
