# @package _global_
# A very small chat model. It shows the decoder-only path, and is a weak translator.
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
data:
  src: en
  tgt: de
search:
  max_length_ratio: 3.0  # its vocabulary is English, so German takes many tokens
