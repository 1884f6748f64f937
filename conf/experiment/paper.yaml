# @package _global_
# Cao et al. (2023), section 4.1. docs/reproducing.md lists what the paper leaves open.
defaults:
  - override /model: wmt19_de_en
  - override /data: multidomain
  - override /combiner: fixed

paper:
  it: {k: 8, lambda: 0.7, temperature: 10}
  koran: {k: 8, lambda: 0.8, temperature: 100}
  law: {k: 4, lambda: 0.8, temperature: 10}
  medical: {k: 4, lambda: 0.8, temperature: 10}
  alpha: {news: 2.0}

downstream: ???
model:
  key_layer: decoder_output
knn:
  k: ${paper.${downstream}.k}
  lambda: ${paper.${downstream}.lambda}
  temperature: ${paper.${downstream}.temperature}
search: {beam: 4, length_penalty: 0.6, max_length_ratio: 1.2, max_length_extra: 10}
index: {factory: "IVF4096,PQ64", probes: 32, rescore: 0}
finetune: {epochs: 10, dropout: true, batch_tokens: 4096}
mining:
  k: ${paper.${downstream}.k}
  r: 30
reviser:
  method: paper
  alpha: ${oc.select:paper.alpha.${upstream},0.4}
  hidden: 8192
  epochs: 100
  lr: 5e-5
  batch_size: 10000
comet:
  model: Unbabel/wmt20-comet-da
