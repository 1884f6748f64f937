app_name: knnmt_exp
header: ""
footer: ""
template: |
  Nearest-neighbour machine translation (kNN-MT) experiments.

  Usage: python -m knnmt_exp [-m] [stage=NAME] [SETTING=VALUE ...]

  Stages. Each builds what it lacks and reuses the rest from cache_dir.
  ${stages:}

  Examples
    python -m knnmt_exp
    python -m knnmt_exp stage=evaluate system=revised data=opus data.root=DIR downstream=medical
    python -m knnmt_exp stage=translate data.train=memory.tmx input=in.po output=de.po
    python -m knnmt_exp stage=evaluate data.train=memory data.test=held_out
    python -m knnmt_exp -m stage=evaluate system=revised reviser.alpha=0.4,2 knn.lambda=0.5,0.7
    python -m knnmt_exp stage=evaluate combiner=kmeans baseline="combiner=fixed" tune.use=true
    python -m knnmt_exp sweep=grid data=opus data.root=DIR dry_run=true
    python -m knnmt_exp experiment=paper data.root=DIR downstream=it

  Presets (GROUP=NAME)
  $APP_CONFIG_GROUPS
  Settings, explained in conf/config.yaml
  $CONFIG
