# The run's detectors guard the model.
_target_: tabprobe.defenses.guard.Reject
