# @package _global_
model:
  name: Helsinki-NLP/opus-mt-de-en
data:
  src: de
  tgt: en
