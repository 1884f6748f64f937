# KSTER: networks read the query and the keys, and set the bandwidth and lambda.
_target_: knnmt_exp.combiners.kster.Kster
epochs: 8
lr: 1e-3
batch_size: 256  # tokens
