# Greedy merging: a row absorbs its neighbours that have its token.
_target_: knnmt_exp.transforms.greedy_merge.GreedyMerge
neighbours: 2
narrower: 4.0  # PCA makes the keys so many times narrower; 1 leaves them
seed: 0
