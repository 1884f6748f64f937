# What system=revised does to the store: a trained network moves each key.
_target_: knnmt_exp.transforms.reviser.Revision
method: same_token      # or paper, or released (its authors' code); those two need fine-tuning
alpha: auto             # weight of the semantic consistency loss: 0.4, or 2 as published
hidden: 1024
epochs: 3
lr: 1e-3
batch_size: 512
devices: 1
