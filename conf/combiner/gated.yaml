# Lambda falls to zero as the nearest key gets farther away.
name: gated
reach: 3.0  # where it reaches zero, in multiples of the store's typical nearest squared distance
