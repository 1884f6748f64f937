# @package _global_
# Table 1: every upstream domain against every downstream one.
sweep_name: grid
systems: [knn, revised]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      upstream: news,koran,it,medical,law
      downstream: koran,it,medical,law
