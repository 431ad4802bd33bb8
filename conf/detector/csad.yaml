defaults: [ae, iforest, shap]
