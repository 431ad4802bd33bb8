name: cnn
estimator: tabprobe.models.training.neural.Recipe
params:
  {convolutional: true, hidden: null, convolutions: null, batch_norm: null, dense: null, embedding: null,
   activation: relu, dropout: 0.1, mirror: null, schedule: null, batch_size: null, epochs: null,
   learning_rate: null, weight_decay: null}
# A null above takes the data set's tuned value, or else the one here.
untuned:
  {hidden: [16, 32, 64], convolutions: 1, batch_norm: false, dense: [], embedding: 64, mirror: false,
   schedule: cosine, batch_size: 32, epochs: 25, learning_rate: 0.002, weight_decay: 0.0001}
search:
  epochs: {low: 10, high: 40}
  learning_rate: {low: 0.0003, high: 0.01, log: true}
  weight_decay: {low: 1.0e-6, high: 0.003, log: true}
