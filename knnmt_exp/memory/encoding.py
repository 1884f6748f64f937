"""From pairs to a store's entries, by teacher forcing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.tokens import Ragged, Tokens, tokenise
from knnmt_exp.errors import UserError
from knnmt_exp.memory.entries import (
    Columns,
    Content,
    Entries,
    Header,
    PairTokens,
    no_rows,
    origins,
)
from knnmt_exp.memory.key_space import KeySpace
from knnmt_exp.memory.scale import typical_distance
from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.model import Model

SCALE_SAMPLE = 4_096  # tokens that are encoded to measure a store that has no keys


def encode(
    model: Model, header: Header, corpus: Corpus, edition: int = 0, tokens: Tokens | None = None
) -> Content:
    """A row for each target token. `tokens` spares tokenising the corpus again."""
    header.key_space.require(model)
    sources, targets, fitting = (
        (tokens.sources, tokens.targets, tokens.lines)
        if tokens
        else tokenise(corpus, model.tokenizer)
    )
    lines = np.array(corpus.filled_lines(), np.int64)
    # A pair that is too long starts where the next one does.
    starts = np.append(fitting.searchsorted(lines), len(fitting))
    sources, targets = (Ragged(side.ids, side.offsets[starts]) for side in (sources, targets))
    pairs = [Edited(pair, edition) for pair in corpus.pairs()]
    blocks = _blocks(model, header.key_space, sources, targets)
    return Content(header, PairTokens(sources, targets, lines), pairs, len(targets.ids), blocks)


def without_rows(model: Model, header: Header, corpus: Corpus, tokens: Tokens) -> Content:
    """The pairs and their tokens alone. The scale is measured on a few of them."""
    content = encode(model, header, corpus, tokens=tokens)
    lengths = content.sentences.targets.lengths
    shuffled = np.random.default_rng(0).permutation(len(lengths))
    sample = shuffled[: 1 + lengths[shuffled].cumsum().searchsorted(SCALE_SAMPLE)]
    rows = _rows(model, header, content.sentences, sorted(sample))
    header = replace(header, scale=typical_distance(rows["keys"], rows["pair"]))
    return replace(content, header=header, rows=0, blocks=[(0, no_rows(model.width))])


def with_rows(model: Model, entries: Entries, pairs: Sequence[int]) -> Entries:
    """The same pairs, with fresh rows for those of these rising numbers, and for no others."""
    rows = _rows(model, entries.header, entries.sentences, pairs)
    return Entries(entries.header, rows, entries.sentences, entries.texts)


def _rows(model: Model, header: Header, sentences: PairTokens, pairs: Sequence[int]) -> Columns:
    sources, targets = (side.only(pairs) for side in (sentences.sources, sentences.targets))
    blocks = _blocks(model, header.key_space, sources, targets)
    rows = Content(header, sentences, [], len(targets.ids), blocks).in_ram().columns
    return {**rows, "pair": np.array(pairs, np.int32)[rows["pair"]]}


def _blocks(
    model: Model, key_space: KeySpace, sources: Ragged, targets: Ragged
) -> Iterator[tuple[int, Columns]]:
    yield 0, no_rows(key_space.project(torch.empty(0, model.width)).shape[1])
    yield 0, origins(targets.offsets)
    for pair, forced in model.force(sources, targets, key_space.layer):
        forced = forced._replace(keys=key_space.project(forced.keys))
        if not forced.keys.sum(dtype=torch.float32).isfinite():
            raise UserError(
                f"{model.name} gave keys that are not finite in fp16. If it was trained here, "
                "lower the learning rate; otherwise try the other model.key_layer."
            )
        first, end = targets.offsets[pair : pair + 2]
        columns = {name: values.numpy() for name, values in forced._asdict().items()}
        yield first, columns | {"values": targets.ids[first:end]}
