_target_: tabprobe.defenses.region.RegionVote
radius: 0.02 # half the side of the cube, as a share of each column's range
samples: 25 # points that vote
confirmations: 12 # repeats, all counted as queries, before an attack may keep a row
