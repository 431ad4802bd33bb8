_target_: tabprobe.attacks.boundary.Boundary
budget: 50000
start: nearest # or drawn, or noise
start_tries: 3000 # random rows, where none of the attacker's own will do
steps: 100000
trials: 24 # queries per step
delta: 0.3 # first sideways step, as a share of the distance
epsilon: 0.15 # first step towards the original, likewise
adaptation: 0.8 # a step size is multiplied or divided by this
