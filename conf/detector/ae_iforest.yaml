# The pair that is cheap enough to guard a model on every query.
defaults: [ae, iforest]
