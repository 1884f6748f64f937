# @package _global_
# The neighbours' share of the probability, on dev.
sweep_name: lambda
systems: [knn, revised]
split: dev
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      knn.lambda: 0.3,0.5,0.7,0.9,1
