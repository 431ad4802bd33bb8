_target_: tabprobe.defenses.distillation.Distillation
temperature: 20
