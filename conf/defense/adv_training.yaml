_target_: tabprobe.defenses.adversarial_training.AdversarialTraining
radius: null # the largest edit to train against; null takes epsilon or the gate's, or measures one
rounds: 6 # attack the model and fit it again this often
share: 0.5 # of the training rows are edited, in all rounds together
draws: 16 # random edits tried on each of them
rows_per_round: 500 # the most that the attack searches in a round,
attack: {name: whittle, modelling: 0}
queries: 400 # at this budget a row
pgd_steps: 5 # for a network under l2 or linf
