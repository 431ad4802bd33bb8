# The attacker's network in attack=transfer. It trains, and tunes, on the attacker's rows.
defaults: [mlp, _self_]
name: surrogate
