# @package _global_
# That protocol with the paper's CIFAR-10 settings, which are in conf/preset/*/rambo_cifar10.
defaults: [rambo, _self_]
hyperparameters: rambo_cifar10
