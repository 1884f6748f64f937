# @package _global_
# Table 7: the number of neighbours, N_k.
sweep_name: k
systems: [knn, revised]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      knn.k: 4,8,12,16
