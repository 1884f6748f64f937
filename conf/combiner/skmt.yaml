# SK-MT's gate: lambda falls in a straight line with the nearest distance.
_target_: knnmt_exp.combiners.skmt.Skmt
tau: 100.0  # in units in which knn.temperature is 10
