"""Datastores written straight from given keys."""

import numpy as np
import torch

from knnmt_exp.compute.runtime import CPU
from knnmt_exp.memory.datastore import Owner, Rows, write_datastore
from knnmt_exp.memory.index import IndexPlan, IndexSettings, open_retriever

OWNER = Owner("a model", "0" * 24, "ffn_input", "en-de")


def store_of(folder, keys, values=None, sentence=1, owner=OWNER):
    folder.mkdir(parents=True, exist_ok=True)
    keys = torch.as_tensor(keys, dtype=torch.float32)
    values = np.arange(len(keys)) if values is None else values
    offsets = np.append(np.arange(0, len(keys), sentence), len(keys))
    rows = Rows(np.asarray(values, np.int32), offsets, np.arange(len(offsets) - 1))
    return write_datastore(folder, owner, rows, keys.shape[1], [(0, keys)])


def retriever_of(store, device=CPU, **index):
    wanted = IndexSettings(**index)
    IndexPlan.on(device, wanted.factory).write(store.path, store)
    return open_retriever(store.path, store, wanted, device)


def clustered(count, width, seed=0):
    centres = torch.randn(200, width, generator=torch.Generator().manual_seed(0))
    chance = torch.Generator().manual_seed(seed + 1)
    spread = torch.randn(count, 8, generator=chance) @ centres[:8] / 5
    return (centres[torch.randint(200, (count,), generator=chance)] + spread).half().float()
