# @package _global_
# Table 2: the reviser without data filtering, and without its consistency loss.
sweep_name: ablation
systems: [knn, revised]
reviser:
  method: paper
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      upstream: news,law
      downstream: it,medical
      ablation: none,no_filtering,no_consistency
