# @package _global_
# Table 5: the share of mined pairs that is kept.
sweep_name: r
systems: [knn, revised]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      mining.r: 20,30,40
