_target_: tabprobe.attacks.default.Default
budget: 10000
proof: {name: exact, total_time: 20}
gate_proof: {name: exact, total_time: 600}
otherwise: whittle
scores: false
