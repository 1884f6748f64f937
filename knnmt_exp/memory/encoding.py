"""From pairs to a store's entries, by teacher forcing."""

from collections.abc import Iterator

import numpy as np
import torch

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.tokens import Ragged, Tokens, tokenise
from knnmt_exp.errors import UserError
from knnmt_exp.memory.entries import Columns, Content, Header, PairTokens, no_rows, origins
from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.model import Model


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

    def blocks() -> Iterator[tuple[int, Columns]]:
        yield 0, no_rows(model.width)
        yield 0, origins(targets.offsets)
        for pair, forced in model.force(sources, targets, header.key_space.layer):
            if not forced.keys.sum(dtype=torch.float32).isfinite():
                raise UserError(
                    f"{model.name} gave keys that are not finite in fp16. If it was trained here, "
                    "lower the learning rate; otherwise try the other model.key_layer."
                )
            first, end = targets.offsets[pair : pair + 2]
            columns = {name: values.numpy() for name, values in forced._asdict().items()}
            yield first, columns | {"values": targets.ids[first:end]}

    pairs = [Edited(pair, edition) for pair in corpus.pairs()]
    return Content(header, PairTokens(sources, targets, lines), pairs, len(targets.ids), blocks())
