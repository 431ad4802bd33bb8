_target_: tabprobe.attacks.hsj.HopSkipJump
budget: 150000
start: nearest # or drawn, or noise
start_tries: 3000 # random rows, where none of the attacker's own will do
steps: 50
probes: 500 # step t takes probes * sqrt(t) of them,
max_probes: 10000
warm_up: 100 # but at most warm_up * t, which helps small budgets; 0 turns that off
radius: 0.3 # of the probes, as a share of the distance; trees are flat at the textbook's radius
tolerance: 0.005 # of a bisection, likewise
