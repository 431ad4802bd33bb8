# Boosted trees behind each `learned` column.
_target_: tabprobe.oracle.learned.Learner
trees: 100
depth: 6
learning_rate: 0.1
nominal_learning_rate: null # for a column of levels; null is the same
max_levels: 24
max_rows: 30000
