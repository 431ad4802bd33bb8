# @package attack
beta: 0.001
