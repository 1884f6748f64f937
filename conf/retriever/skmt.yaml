# SK-MT: no keys are stored. A few like pairs are encoded for each sentence.
_target_: knnmt_exp.retrievers.skmt.Skmt
pairs: 8
candidates: 64  # from BM25, which edit distance then ranks
