_target_: tabprobe.attacks.bounded.capgd.Capgd
budget: 100 # its work is on gradients; queries only confirm and shorten the result
steps: 10
starts: 2 # the row itself, and then random points on the ball
momentum: 0.25 # the share of the last move that is repeated
rising: 0.75 # the step is halved unless the loss rose in more than this share of the last steps
