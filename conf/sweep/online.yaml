# @package _global_
# Tables 1 to 4 of the kNN-KMeans-MT paper. Name its sets of documents with data.test=A,B.
defaults:
  - override /combiner: kmeans

sweep_name: online
stage: online
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      system: finetuned,knn
      knn.lambda: 0.2,0.3
