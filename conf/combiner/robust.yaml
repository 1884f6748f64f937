# Robust kNN-MT: the model's confidence sets lambda and the neighbours' weights.
_target_: knnmt_exp.combiners.robust.Robust
epochs: 60
lr: 3e-3
batch_size: 512  # tokens
