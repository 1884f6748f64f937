"""The stages as Python functions. Each builds what it lacks and reuses the rest."""

from knnmt_exp.compute.runtime import set_up_process
from knnmt_exp.pipeline.api import (
    compare,
    datastore,
    engine,
    evaluate,
    finetune,
    mine,
    online,
    plan,
    post_editor,
    revise,
    run,
    train_combiner,
    train_reviser,
    translator,
    tune,
)
from knnmt_exp.pipeline.settings import Settings

__all__ = [
    "Settings",
    "compare",
    "datastore",
    "engine",
    "evaluate",
    "finetune",
    "mine",
    "online",
    "plan",
    "post_editor",
    "revise",
    "run",
    "set_up_process",
    "train_combiner",
    "train_reviser",
    "translator",
    "tune",
]
