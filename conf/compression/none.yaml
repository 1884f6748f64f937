# The store keeps every row.
_target_: knnmt_exp.transforms.none.Unchanged
