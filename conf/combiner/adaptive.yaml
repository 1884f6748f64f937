# Adaptive kNN-MT: a network chooses how many neighbours to trust.
_target_: knnmt_exp.combiners.adaptive.Adaptive
epochs: 60
lr: 3e-3
batch_size: 512  # tokens
