_target_: tabprobe.attacks.auto.Auto
budget: 100000
members: # a row stops as soon as it is proven
  - {name: exact, budget: 1000, warm_start: null, time_limit: 2}
  - {name: capgd, budget: 100}
  - {name: whittle, budget: 30000}
  - {name: hsj, budget: 20000}
  - {name: rambo, budget: 20000}
  - {name: cw, budget: 100}
  - {name: exact, budget: 1000, warm_start: null}
scores: false
