# A learned linear map makes keys and queries narrower.
_target_: knnmt_exp.transforms.projection.Projection
narrower: 8.0  # times
steps: 300     # 0 is plain PCA
lr: 2e-3
seed: 0
