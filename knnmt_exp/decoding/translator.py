"""Lines in, lines out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.corpus.tokens import MAX_CHARACTERS_A_TOKEN, length_batches
from knnmt_exp.decoding.beam import BeamSearch
from knnmt_exp.decoding.retrieval import PerSentence, Retrieval
from knnmt_exp.decoding.segments import split_to_fit
from knnmt_exp.decoding.stepper import ModelStepper
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Ids
from knnmt_exp.progress import progress
from knnmt_exp.schema import Auto, settings

MIN_BATCH_LENGTH = 8  # however short a source is, each of its beams has a row of logits


@settings
class SearchSettings:
    beam: Annotated[int, Field(ge=1, le=64)] = 4
    length_penalty: NonNegativeFloat = 1.0
    max_length_ratio: NonNegativeFloat = 2.0
    max_length_extra: PositiveInt = 10
    batch_tokens: PositiveInt | Auto = "auto"
    examples: Annotated[int, Field(ge=0, le=32)] = 0

    def batch_tokens_on(self, runtime: Runtime) -> int:
        if self.batch_tokens == "auto":
            return 8_192 if runtime.on_gpu else 2_048
        return self.batch_tokens


class Translation(NamedTuple):
    text: str
    cut_short: bool  # it reached the length limit before it ended


@dataclass(frozen=True)
class Translator:
    model: Model
    search: SearchSettings = SearchSettings()
    retrieval: Retrieval | PerSentence | None = None

    def __post_init__(self) -> None:
        if isinstance(self.retrieval, Retrieval):
            self.retrieval.store.header.key_space.require(self.model)

    def translate(self, lines: Sequence[str], mark_unknown: bool = False) -> list[Translation]:
        """One translation for each line. Blank stays blank; a long line is done in pieces."""
        tokenizer = self.model.tokenizer
        room = tokenizer.max_tokens // 2  # so that a longer translation still fits

        def fits(text: str) -> bool:
            if len(text) > room * MAX_CHARACTERS_A_TOKEN:
                return False
            return len(tokenizer.encode_sources([text])[0]) <= room

        pieces = [split_to_fit(line, fits) for line in lines]
        sources = tokenizer.encode_sources([piece for line in pieces for piece in line])
        origins = [i for i, line in enumerate(pieces) for _ in line]
        outputs = iter(replace(self, retrieval=self._only(origins)).generate(sources))
        return [
            Translation(
                text=" ".join(filter(None, (tokenizer.decode(ids, mark_unknown) for ids in parts))),
                cut_short=any(ids[-1:] != [tokenizer.eos] for ids in parts),
            )
            for parts in (list(islice(outputs, len(line))) for line in pieces)
        ]

    def _only(self, sentences: Sequence[int]) -> Retrieval | PerSentence | None:
        return self.retrieval and self.retrieval.only(sentences)

    def batches(self, sources: Ids) -> list[list[int]]:
        lengths = (max(len(source), MIN_BATCH_LENGTH) for source in sources)
        return length_batches(lengths, self.search.batch_tokens_on(self.model.runtime))

    def limit(self, source: Sequence[int]) -> int:
        """The most tokens that this source's translation may have."""
        wanted = int(self.search.max_length_ratio * len(source)) + self.search.max_length_extra
        return min(wanted, self.model.tokenizer.max_tokens)

    def generate(self, sources: Ids) -> list[list[int]]:
        """The best target ids for each source's ids."""
        decoder, tokenizer, runtime = self.model.decoder, self.model.tokenizer, self.model.runtime
        search = BeamSearch(
            self.search.beam,
            self.search.length_penalty,
            start=tokenizer.prompt[-1],
            eos=tokenizer.eos,
            forced=len(tokenizer.prompt) - 1,
            check_every=8 if runtime.on_gpu else 1,
        )

        def run(batch: list[int]) -> list[list[int]]:
            limits = [self.limit(sources[i]) for i in batch]
            these, retrieval = [sources[i] for i in batch], self._only(batch)
            session = decoder.start(these, search.beams, max(limits))
            stepper = ModelStepper(
                session, retrieval.start(self.model, these) if retrieval else None
            )
            return search(stepper, torch.tensor(limits, device=runtime.device))

        outputs: dict[int, list[int]] = {}
        with progress("translating", len(sources), "sentences") as bar:
            for batch, found in map_batches(run, self.batches(sources), runtime):
                outputs.update(zip(batch, found, strict=True))
                bar.update(len(batch))
        return [outputs[i] for i in range(len(sources))]
