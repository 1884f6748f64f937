# @package _global_
# Table 2, without data filtering.
mining:
  r: 100
