# @package attack
# Carlini and Wagner's rate for pixels between 0 and 1.
learning_rate: 0.01
steps: 300
searches: 9
