# @package _global_
# Figure 3, on dev as there: the weight of the consistency loss.
sweep_name: alpha
systems: [knn, revised]
split: dev
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      reviser.alpha: 0.2,0.4,1,2,5
