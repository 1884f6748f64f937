# Lambda fades as the nearest key gets farther away.
name: gated
reach: 1.5          # where it has fallen to 1/e, in multiples of the store's scale
plausibility: 0.15  # a neighbour's weight is multiplied by the model's probability to this power
