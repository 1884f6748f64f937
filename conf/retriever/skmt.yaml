# SK-MT: no keys are stored. A few like pairs are encoded for each sentence.
_target_: knnmt_exp.retrievers.skmt.Skmt
pairs: 4        # more are better, and slower
candidates: 64  # from BM25, which edit distance then ranks
