# @package attack
defaults: [/preset/attack/paper/boundary@_here_]
