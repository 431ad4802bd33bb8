# @package _global_
# That protocol with the paper's ImageNet settings, which are in conf/preset/*/rambo_imagenet.
defaults: [rambo, _self_]
