# No neighbours and no keys: the store serves only for search.examples.
_target_: knnmt_exp.retrievers.none.NoNeighbours
