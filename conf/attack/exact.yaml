_target_: tabprobe.attacks.exact.attack.Exact
budget: 100000
time_limit: 60 # seconds a row; after that the result is a pair of bounds
total_time: null # seconds for all rows together
within: null # a hard row only settles whether an evasion exists within this; a gate sets it
warm_start: {name: whittle, modelling: 0} # for hard rows, and those that stay unproven
warm_start_queries: 10000
