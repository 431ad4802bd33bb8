name: mlp
estimator: tabprobe.models.training.neural.Recipe
params:
  {hidden: null, embedding: 16, activation: null, dropout: 0.1, batch_size: 128,
   epochs: null, learning_rate: null, weight_decay: null}
# A null above takes the data set's tuned value, or else the one here.
untuned: {hidden: [256], activation: relu, epochs: 12, learning_rate: 0.002, weight_decay: 0.0001}
search:
  epochs: {low: 3, high: 20}
  learning_rate: {low: 0.0003, high: 0.02, log: true}
  weight_decay: {low: 1.0e-6, high: 0.03, log: true}
bands: null # names for ranges of its probability, by upper edge
