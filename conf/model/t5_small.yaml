# @package _global_
model:
  name: google-t5/t5-small
data:
  src: en
  tgt: de
