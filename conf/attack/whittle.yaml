_target_: tabprobe.attacks.whittle.attack.Whittle
budget: 10000
learning: 140 # queries in the first round of learning what each move is worth
exchanging: 0.8 # queries of local search after each round, as a share of that round's
growth: 1.2 # of the rounds' length
rounds_per_restart: 5 # what was learnt is then dropped, to leave a local minimum
wander: 0.02 # the share of local moves that start from another of the attacker's rows
modelling: 1000 # the first queries are chosen by a Gaussian process; 0 takes less time and more queries
scores: false # whether the attacker sees the model's scores as well as its labels
