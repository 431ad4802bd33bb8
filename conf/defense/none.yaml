_target_: tabprobe.defenses.base.Defense
