# Your own model: a file, an MLflow model URI or folder, `module:function`,
# or a pretrained image classifier such as hf://microsoft/resnet-50.
name: file
path: ???
threshold: null # the probability from which a binary model answers its second class
bands: null # names for ranges of its score, by upper edge: {approve: 0.2, review: 0.5, decline: 1}
allow_pickle: false # loading a pickle runs its code
classes: null # the table's label for each of the model's classes, in their order; else matched
levels: null # for XGBoost before 3.1: {column: [its pandas categories in training, in order]}
missing: null # for XGBoost: the number that it was trained to read as missing, or nan for none
