# Every query searches all the stored tokens.
_target_: knnmt_exp.retrievers.tokens.AllTokens
