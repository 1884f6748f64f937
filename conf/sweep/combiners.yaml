# @package _global_
# Table 3: fixed, Adaptive and Robust kNN-MT, each on original and revised keys.
sweep_name: combiners
systems: [knn, revised]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      downstream: it,medical
      combiner: fixed,adaptive,robust
