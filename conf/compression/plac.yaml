# PLAC: drop rows whose tokens the model would have chosen anyway.
_target_: knnmt_exp.transforms.plac.Plac
share: 0.4     # of the store, at most
neighbours: 4  # a row stays unless so many of its nearest are known too
seed: 0
