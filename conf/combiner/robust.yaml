# Robust kNN-MT: the model's confidence sets lambda and the neighbours' weights.
name: robust
epochs: 60
lr: 3e-3
batch_size: 512  # tokens
