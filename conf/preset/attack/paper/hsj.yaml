# @package attack
start: noise
start_tries: 100
warm_up: 0
# The paper uses the Adversarial Robustness Toolbox, which bisects to 0.01 / sqrt(columns).
radius: 0.01
tolerance: 0.001
