_target_: tabprobe.attacks.bounded.moeva.Moeva
budget: 10000 # 100 generations
population: 206
children: 100 # in each generation
crossover: 0.9 # the chance that a child has two parents
mutations: 2 # the mean number of columns that mutate in a child
index: 20 # of polynomial mutation; a higher one takes smaller steps
jumps: 0.2 # the share of mutations that land anywhere within reach; the paper has none
stop_early: false # true: stop once there is an evasion within every epsilon
