# Lambda fades as the nearest key gets farther away.
_target_: knnmt_exp.combiners.gated.Gated
reach: 1.5          # where it has fallen to 1/e, in multiples of the store's scale
drift: 1.7          # the reach shrinks once a translation's mean distance passes so many scales
plausibility: 0.15  # a neighbour's weight is multiplied by the model's probability to this power
tolerance: 2.0      # a near-copy's token may be so many times less likely here than it was there
