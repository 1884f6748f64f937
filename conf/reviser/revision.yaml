# What system=revised does to the store: a trained network moves each key.
_target_: knnmt_exp.transforms.reviser.Revision
method: contrastive     # or same_token; or paper or released (its authors' code), which fine-tune
amount: auto            # of the shift: contrastive picks 0, 0.5 or 1 on held-out pairs; else 1
alpha: auto             # weight of the consistency loss: 1; 0.4 for same_token; 2 as published
hidden: 1024
epochs: 3
lr: auto                # 1e-3, or 5e-5 as published
batch_size: 512
devices: 1
