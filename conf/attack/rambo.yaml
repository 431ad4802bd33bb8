_target_: tabprobe.attacks.rambo.RamBo
budget: 50000
start: nearest # or drawn, or noise
start_tries: 3000 # random rows, where none of the attacker's own will do
first: hsj # or signopt, or a mapping with a name and settings
last: signopt
stages: {} # settings by name, such as {signopt: {beta: 0.001}}, for whichever stage that is
# A stage ends when the distance falls by less than epsilon within window queries.
first_window: 5000
first_epsilon: 0.02
first_measure: best # a window's distance: the best so far, the last, or the mean
block_window: 1500
block_epsilon: 0.001
block_measure: best
relative: true # epsilon is a share of the distance
block_size: 3 # columns in a table's block; the side of an image's patch
blocks_per_move: 1
percentile: 100 # of the remaining changes, which gives the first step
decay: 1.2 # the step is divided by this after each cycle
