# A small network weighs each neighbour by its distance, source, prefix and the model's confidence.
_target_: knnmt_exp.combiners.faithful.Faithful
tolerance: 2.0   # a near-copy's token may be so many times less likely here than where it was stored
weights: null    # a file that stage=train_combiner made; by default those that come with the package
fit: false       # true first fits the network to the store's own pairs, with these settings:
epochs: 6
lr: 2e-3
batch_size: 256  # tokens
