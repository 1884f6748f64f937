app_name: knnmt_exp
header: ""
footer: ""
template: |
  Nearest-neighbour machine translation (kNN-MT) experiments.

  Usage: python -m knnmt_exp [-m] [stage=NAME] [SETTING=VALUE ...]

  Stages. Each builds what it lacks and reuses the rest from cache_dir.
    compare        score five systems side by side (the default)
    evaluate       score one system: nmt, finetuned, knn, knn_finetuned or revised
    datastore      store a key and a token for each target token of the training text
    finetune       fine-tune the upstream model on the downstream domain
    mine           collect key-query pairs and keep the top r% by Count/Freq
    train_reviser  train the network that moves the keys
    revise         write the datastore with revised keys
    tune           choose k, lambda and the temperature by dev BLEU
    train_combiner train combiner=adaptive or robust on dev
    online         translate documents, learning from each reference as a post-edit
    translate      translate a text, PO or XLIFF file, or standard input
    explain        write a page that shows why each token was chosen
    add, remove    change the pairs in a store that export= made
    report         turn finished runs into a web page, tables and figures
    dashboard      make the wandb dashboard
    cache, prune   list the cache with sizes; remove what has lain unused

  Examples
    python -m knnmt_exp
    python -m knnmt_exp stage=evaluate system=revised data=opus data.root=DIR downstream=medical
    python -m knnmt_exp stage=translate data.train=memory.tmx input=in.po output=de.po
    python -m knnmt_exp stage=evaluate data.train=memory data.test=held_out
    python -m knnmt_exp -m stage=evaluate system=revised reviser.alpha=0.4,2 knn.lambda=0.5,0.7
    python -m knnmt_exp sweep=grid data=opus data.root=DIR dry_run=true
    python -m knnmt_exp experiment=paper data.root=DIR downstream=it

  Presets (GROUP=NAME)
  $APP_CONFIG_GROUPS
  Settings, explained in conf/config.yaml
  $CONFIG
