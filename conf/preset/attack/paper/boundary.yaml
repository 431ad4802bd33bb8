# @package attack
start: noise
start_tries: 100
steps: 3000
trials: 20
delta: 1
epsilon: 1
adaptation: 1
budget: 100000
