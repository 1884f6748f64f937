# Subset kNN-MT: each sentence searches only the tokens of its nearest stored sources.
_target_: knnmt_exp.retrievers.subset.Subset
pairs: 32
