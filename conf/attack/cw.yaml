_target_: tabprobe.attacks.cw.CarliniWagner
budget: 100 # its work is on gradients; queries only confirm the result
searches: 7 # for each row's weight
steps: 100
learning_rate: 0.1
first_weight: 0.1
confidence: 0.001 # the margin that the goal class must have, in logits
