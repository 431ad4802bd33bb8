# @package _global_
# The same paper's settings for its proprietary VideoTQ data, for use on any table.
defaults: [paper, _self_]
hyperparameters: paper_videotq
rows: 1000
dataset:
  steps:
    - {_target_: tabprobe.data.steps.SplitTimestamps}
    - {_target_: tabprobe.data.steps.DropIdsAndText}
    - {_target_: tabprobe.data.steps.DropEmptyRows, share: 0}
    - {_target_: tabprobe.data.steps.ClipOutliers, tail: 0.001}
    - {_target_: tabprobe.data.steps.DropCorrelated, limit: 0.9}
