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
from knnmt_exp.errors import UserError
from knnmt_exp.memory.fuzzy import fuzzy_matches
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Ids
from knnmt_exp.progress import progress
from knnmt_exp.schema import Auto, settings

MIN_BATCH_LENGTH = 8  # however short a source is, each of its beams has a row of logits
MIN_SHARE = 256  # source tokens. With fewer, each step costs more than another core gains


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
        if self.search.examples and not self.model.tokenizer.takes_examples:
            raise UserError(
                f"search.examples needs a decoder-only model, and {self.model.name} is not one."
            )

    def translate(self, lines: Sequence[str], mark_unknown: bool = False) -> list[Translation]:
        """One translation for each line. Blank stays blank; a long line is done in pieces."""
        tokenizer = self.model.tokenizer
        # Half, so that a longer translation still fits.
        room = (tokenizer.max_tokens + tokenizer.overhead) // 2

        def fits(text: str) -> bool:
            if len(text) > room * MAX_CHARACTERS_A_TOKEN:
                return False
            return len(tokenizer.encode_sources([text])[0]) <= room

        pieces = [split_to_fit(line, fits) for line in lines]
        texts = [piece for line in pieces for piece in line]
        origins = [i for i, line in enumerate(pieces) for _ in line]
        ours, sources = (
            replace(self, retrieval=self._only(origins)),
            tokenizer.encode_sources(texts),
        )
        outputs = iter(ours.generate(sources, ours.prompts(texts, sources)))
        return [
            Translation(
                text=" ".join(filter(None, (tokenizer.decode(ids, mark_unknown) for ids in parts))),
                cut_short=any(ids[-1:] != [tokenizer.eos] for ids in parts),
            )
            for parts in (list(islice(outputs, len(line))) for line in pieces)
        ]

    def _only(self, sentences: Sequence[int]) -> Retrieval | PerSentence | None:
        return self.retrieval and self.retrieval.only(sentences)

    def prompts(self, texts: Sequence[str], sources: Ids) -> Ids:
        """The sources, each after its best fuzzy matches if `search.examples` asks for any."""
        if not (self.search.examples and self.retrieval):
            return sources
        prompts = []
        with progress("finding examples", len(texts), "sentences") as bar:
            for i, (text, source) in enumerate(zip(texts, sources, strict=True)):
                ours = self.retrieval
                store = (ours.retrievals[i] if isinstance(ours, PerSentence) else ours).store
                prompts.append(self._with_examples(text, source, store))
                bar.update()
        return prompts

    def _with_examples(self, text: str, source: Sequence[int], store: Store) -> Sequence[int]:
        """The best comes last, next to the source. One that leaves too little room is left out."""
        tokenizer, prompt = self.model.tokenizer, source
        shown: list[tuple[str, str]] = []
        for match in fuzzy_matches(store, [source], self.search.examples, tokenizer.frame)[0]:
            if found := store.shards[match.shard].entries.texts.get(match.number):
                more = [(found.pair.source, found.pair.target), *shown]
                longer = tokenizer.encode_with_examples(text, more)
                if len(longer) + self.limit(source) <= tokenizer.window:
                    prompt, shown = longer, more
        return prompt

    def batches(self, sources: Ids) -> list[list[int]]:
        lengths = [max(len(source), MIN_BATCH_LENGTH) for source in sources]
        runtime = self.model.runtime
        tokens = self.search.batch_tokens_on(runtime)
        if runtime.precision == "int8" and runtime.threads > 1:
            # In 8 bits a sentence does not depend on its batch, so a short text can use each core.
            tokens = min(tokens, max(sum(lengths) // runtime.threads, MIN_SHARE))
        return length_batches(lengths, tokens)

    def limit(self, source: Sequence[int]) -> int:
        """The most tokens that this source's translation may have."""
        length = len(source) - self.model.tokenizer.overhead
        wanted = int(self.search.max_length_ratio * length) + self.search.max_length_extra
        return min(wanted, self.model.tokenizer.max_tokens)

    def generate(self, sources: Ids, prompts: Ids | None = None) -> list[list[int]]:
        """The best target ids for each source's ids. The model reads `prompts` in their place."""
        read = prompts or sources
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
            session = decoder.start([read[i] for i in batch], search.beams, max(limits))
            stepper = ModelStepper(
                session, retrieval.start(self.model, these) if retrieval else None
            )
            return search(stepper, torch.tensor(limits, device=runtime.device))

        outputs: dict[int, list[int]] = {}
        with progress("translating", len(sources), "sentences") as bar:
            for batch, found in map_batches(run, self.batches(read), runtime):
                outputs.update(zip(batch, found, strict=True))
                bar.update(len(batch))
        return [outputs[i] for i in range(len(sources))]
