"""The stages as Python functions. Each builds what it lacks and reuses the rest."""

from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.stages import (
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
    "train_combiner",
    "train_reviser",
    "translator",
    "tune",
]
