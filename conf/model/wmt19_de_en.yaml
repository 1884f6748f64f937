# @package _global_
model:
  name: facebook/wmt19-de-en
data:
  src: de
  tgt: en
