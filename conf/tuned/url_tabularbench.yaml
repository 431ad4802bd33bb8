# The size of network is our own choice, as their trained models are not to be had.
mlp: {hidden: [128, 64], epochs: 20, learning_rate: 0.003}
