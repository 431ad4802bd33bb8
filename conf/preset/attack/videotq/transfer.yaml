# @package attack
# The paper's loss is attack.loss=cross_entropy attack.alpha=1. It hardly moves a row, so it is left out.
margin: 0
