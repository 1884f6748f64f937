# @package _global_
# BLEU against decoding speed and store size, for every preset, your own included.
sweep_name: efficiency
systems: [nmt, knn]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      retriever: glob(*,exclude=none)
      compression: glob(*)
      combiner: glob(*,exclude=kok)  # which is only for stage=online
