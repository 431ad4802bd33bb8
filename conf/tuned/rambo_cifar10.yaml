# Four convolutions and two dense layers, as in the paper's network, but narrower.
cnn:
  {hidden: [16, 32], convolutions: 2, batch_norm: true, dense: [128], embedding: 128, mirror: true,
   schedule: one_cycle, epochs: 12, batch_size: 64, learning_rate: 0.003}
