_target_: tabprobe.attacks.bounded.caa.Caa
budget: 10000
capgd: {name: capgd} # change a setting as in +attack.capgd.steps=100
moeva: {name: moeva, stop_early: true}
