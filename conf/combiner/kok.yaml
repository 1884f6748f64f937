# kNN over kNN: lambda comes from earlier post-edits. Only for stage=online.
_target_: knnmt_exp.combiners.kok.Kok
