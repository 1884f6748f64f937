# @package _global_
# Table 2, without the semantic consistency loss.
reviser:
  alpha: 0
