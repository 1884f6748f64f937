# SK-MT's gate: lambda falls in a straight line with the nearest distance.
_target_: knnmt_exp.combiners.skmt.Skmt
tau: auto  # a squared distance; auto is the store's scale, and the paper's is 100
