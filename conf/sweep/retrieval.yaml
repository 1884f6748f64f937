# @package _global_
# Figure 2 and Table 4: retrieval accuracy with original, fine-tuned and revised keys.
sweep_name: retrieval
systems: [knn, knn_finetuned, revised]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      downstream: koran,it,medical,law
