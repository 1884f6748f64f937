"""The stages as Python functions. Each builds what it lacks and reuses the rest."""

from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.stages import (
    compare,
    datastore,
    evaluate,
    finetune,
    mine,
    online,
    plan,
    post_editor,
    revise,
    train_combiner,
    train_reviser,
    translator,
    tune,
)

__all__ = [
    "Settings",
    "compare",
    "datastore",
    "evaluate",
    "finetune",
    "mine",
    "online",
    "plan",
    "post_editor",
    "revise",
    "train_combiner",
    "train_reviser",
    "translator",
    "tune",
]
