defaults:
  - _self_
  - model: t5_small
  - data: demo
  - combiner: faithful
  - retriever: tokens
  - reviser: revision
  - compression: none
  - experiment: null
  - sweep: null
  - override hydra/help: knnmt
  - override hydra/job_logging: knnmt

stage: compare            # see --help
dry_run: false            # only list what is cached and what would be built (or pruned)
upstream: news            # news is the model as it is; X is the model fine-tuned on data.root/X
downstream: null          # the folder under data.root to adapt to
system: knn               # nmt, finetuned, knn, knn_finetuned or revised
systems: [nmt, finetuned, knn, knn_finetuned, revised]  # what stage=compare compares
baseline: null            # what scores are tested against: a system, or "combiner=fixed knn.k=4"
split: test               # the split that is scored: test or dev
ablation: none            # no_filtering overrules mining.r with 100, no_consistency alpha with 0
seed: 1

cache_dir: cache          # artefacts, shared by all runs
output_dir: null          # by default a dated folder in outputs/, or in multirun/ for a sweep
export: null              # copy what the stage made to this new folder, out of pruning's reach
store: null               # a store that export= made, in the place of data.train
input: "-"                # the file for translate, explain, add or remove; - is standard input
output: null              # the file that translate or explain writes; a folder if input is one
overwrite: false          # true lets output be a file that the job reads, or a text someone edited
input_encoding: utf-8     # of a file to translate that has no byte-order mark and declares none
glossary: null            # terms that translations must use, as TBX or a table
redraft: false            # true drafts fuzzy entries and our unedited drafts afresh
accept_matches: false     # true marks unflagged exact matches from the same context as translated
corrections: false        # true makes stage=add take each pair as a correction of this moment
sweep_name: null          # groups a sweep's jobs in multirun/, in wandb and in reports

model:
  name: ???               # a hub id or a folder
  revision: null          # a hub branch or commit
  key_layer: ffn_input    # or decoder_output
  prefix: null            # goes before each source: T5's task, or a decoder-only model's prompt

data:
  src: ???                # each model preset sets its own two languages
  tgt: ???
  root: null              # holds DOMAIN/{train,dev,test}.LANG
  train: null             # each of these three replaces one split: a file, or the stem of a pair
  dev: null
  test: null
  general: null           # text from outside the domain, scored beside the split
  encoding: utf-8         # of corpus files with no byte-order mark
  columns: null           # where a table is unclear, its source and target columns, as in [1,3]
  max_train: null         # use only the first so many training pairs
  max_eval: null          # and so many of dev and of test

knn:
  k: auto                 # neighbours a token, the paper's N_k: 16 by default, else 8; at most 256
  lambda: auto            # their share: at most 1 by default and 0.9 gated; else 0.5, or 0.2 online
  temperature: auto       # auto is 0.3 x the store's scale, a typical nearest squared distance

search:
  beam: 4
  length_penalty: 1.0
  max_length_ratio: 2.0   # a translation has at most ratio x source + extra tokens
  max_length_extra: 10
  batch_tokens: auto      # source tokens a batch: 2048 on a CPU, 8192 on a GPU
  examples: 0             # fuzzy matches from the store in a decoder-only model's prompt

index:
  factory: auto           # auto (by size), exact, lists, or a faiss string such as IVF4096,PQ64
  probes: 24              # inverted lists visited
  rescore: 3              # re-score this many times k candidates exactly; 0 trusts the index

finetune:
  epochs: 2               # the epoch with the best dev loss is kept
  lr: auto                # 5e-4 for T5, 5e-5 for the others
  warmup: 0.1             # share of the steps; the rate then falls linearly
  label_smoothing: 0.1
  dropout: false          # true uses the model's own rates
  batch_tokens: 2048      # on each device
  devices: 1              # more than one trains with DDP

mining:
  k: auto                 # neighbours a query: 24; 16 for same_token, 8 for paper, 32 for released
  r: auto                 # percent of the retrieved keys that are kept: 100, or 30 as published

tune:
  use: false              # true takes k, lambda and temperature from stage=tune, not from knn
  decodes: 8              # decodes of dev for each system
  sentences: null         # decode only the first so many of dev
  ks: [4, 8, 16]

online:
  from_store: false       # true starts each document from the datastore of `system`
  cuts: []                # cut the documents into pieces of these lengths in turn, as in [40,80]
  lr: auto                # of online tuning: a fifth of the model's automatic finetune.lr

bleu:
  tokenizer: auto         # by language: 13a, zh or char; or another of sacreBLEU's, such as intl

serve:
  host: 127.0.0.1         # any address that other machines can reach needs api_key
  port: 5000              # 0 takes a free one
  api_key: null           # or KNNMT_API_KEY in the environment; it is never recorded
  names: []               # more host names that clients may use, as behind a proxy
  stores: []              # more stores, each under /NAME
  max_body: 200000        # bytes a request
  max_batch: 200          # texts a request
  max_queue: 64           # translations in progress, and as many corrections a store
  idle_seconds: 10        # for a client to send a request's head, or to take its reply
  stop_seconds: 3         # for requests in progress to finish after SIGTERM or Ctrl-C

comet:
  enabled: false
  model: Unbabel/wmt22-comet-da         # a hub name or a .ckpt file
  command: .venv-comet/bin/comet-score  # where `make comet` puts it

runtime:
  device: auto            # cpu, cuda or cuda:N
  precision: auto         # the fastest here of int8 (for CPUs), bf16 and fp32; or name one
  threads: auto

wandb:
  mode: offline           # online or disabled
  project: knnmt_exp
  entity: null
  group: null             # by default the sweep's name
  log_text: false         # true also logs the translations

report:
  runs: multirun          # stage=report reads every result.json under this folder
  news: null              # a file of source-language news text, for News's domain differences

prune:
  days: 30                # stage=prune removes what has not been used for this long

hydra:
  output_subdir: ${unless_set:${serve.api_key},.hydra}  # it would hold a config file's key
  callbacks:
    knnmt: {_target_: knnmt_exp.cli.hooks.Hooks}
  job:
    name: knnmt_exp
  run:
    dir: ${first_set:${output_dir},outputs/${now:%Y-%m-%d_%H-%M-%S.%f}}
  sweep:
    dir: ${first_set:${output_dir},multirun/${first_set:${sweep_name},unnamed}/${now:%Y-%m-%d_%H-%M-%S.%f}}
