# @package attack
defaults: [/preset/attack/paper/hsj@_here_, _self_]
steps: 1000
budget: 10000000
