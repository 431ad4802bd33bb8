# @package attack
defaults: [/preset/attack/paper/transfer@_here_]
