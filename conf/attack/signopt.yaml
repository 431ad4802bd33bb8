_target_: tabprobe.attacks.signopt.SignOpt
budget: 50000
start: nearest # or drawn, or noise
start_tries: 3000 # random rows, where none of the attacker's own will do
probes: 200 # per gradient estimate
alpha: 0.2 # first step size
beta: 0.1 # first probe radius; the paper's 0.001 sees only one face of a tree's box
