"""Stores written straight from given keys."""

from types import SimpleNamespace

import numpy as np
import torch

from knnmt_exp.combiners.base import Evidence, Knn, mix
from knnmt_exp.compute.runtime import CPU
from knnmt_exp.corpus.tokens import Ragged
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.datastore import write_datastore
from knnmt_exp.memory.entries import Content, Header, PairTokens, absent, no_rows, origins
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.index import IndexPlan, IndexSettings, open_index
from knnmt_exp.memory.key_space import KeySpace
from knnmt_exp.memory.store import Store
from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.session import DensePrediction

HEADER = Header(KeySpace("a model", "0" * 24, "ffn_input", "en>de"))


class Spelling:
    """A word is one token, by its length."""

    eos = 1

    def encode_sources(self, texts):
        return [[90 + len(word) for word in text.split()] for text in texts]


MODEL = SimpleNamespace(tokenizer=Spelling(), direction=Direction("en", "de"))
KNN = Knn(k=8, lambda_=0.5, temperature=10, scale=30)


def content_of(keys, values=None, sentence=1, **columns):
    keys = torch.as_tensor(keys).half().numpy()
    values = np.asarray(np.arange(len(keys)) if values is None else values, np.int32)
    offsets = np.append(np.arange(0, len(keys), sentence), len(keys))
    unknown = {name: absent(name, like, len(keys)) for name, like in no_rows(0).items()}
    given = {name: np.asarray(each, np.float32) for name, each in columns.items()}
    block = unknown | {"keys": keys, "values": values, **origins(offsets), **given}
    tokens, lines = Ragged(values, offsets), np.arange(len(offsets) - 1)
    pairs = [Edited(Pair(f"source {line}.", f"target {line}.")) for line in lines]
    return Content(HEADER, PairTokens(tokens, tokens, lines), pairs, len(keys), [(0, block)])


def store_of(folder, keys, values=None, sentence=1, **columns):
    folder.mkdir(parents=True, exist_ok=True)
    return write_datastore(folder, content_of(keys, values, sentence, **columns))


def indexed(datastore, device=CPU, **index):
    wanted = IndexSettings(**index)
    IndexPlan.on(device, wanted.factory).write(datastore.path, datastore)
    return Store.of(datastore, open_index(datastore.path, datastore, wanted, device), device)


def in_ram(keys, values=None, sentence=1, **columns):
    entries = content_of(keys, values, sentence, **columns).in_ram()
    return Store.of(entries, ExactIndex(entries.keys, CPU), CPU)


def evidence_of(found, log_probs, knn=KNN, step=10**4, **state):
    """By default late in a translation."""
    rows = len(found.ids)
    prefix, source = torch.zeros(rows, step - 1, dtype=torch.long), torch.ones(rows, 1).long()
    return Evidence(knn, found, DensePrediction(log_probs, {}), None, source, prefix, state, MODEL)


def mixture(evidence, shares):
    """The probability of every token."""
    log_probs, tokens = mix(evidence.prediction, evidence.neighbours, shares, 10**6)
    return torch.zeros_like(log_probs).scatter_add(1, tokens, log_probs.exp())


def clustered(count, width, seed=0):
    centres = torch.randn(200, width, generator=torch.Generator().manual_seed(0))
    chance = torch.Generator().manual_seed(seed + 1)
    spread = torch.randn(count, 8, generator=chance) @ centres[:8] / 5
    return (centres[torch.randint(200, (count,), generator=chance)] + spread).half().float()
