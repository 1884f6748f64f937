# Plain kNN-MT: knn.lambda for every token.
_target_: knnmt_exp.combiners.fixed.Fixed
