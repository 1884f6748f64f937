"""Tokens and models."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.entry import MANIFEST
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.tokens import Tokens, write_tokens
from knnmt_exp.nmt.checkpoint import Checkpoint
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.tokenizer import Tokenizer
from knnmt_exp.nmt.weights import Size, load_network, size_of
from knnmt_exp.training.settings import FinetuneSettings

HISTORY = "history.json"
WORKING_RAM = 1e9  # a few batches


@dataclass(frozen=True)
class TokensStep(Step[Tokens]):
    """Fine-tuning keeps the tokenizer, so all models from one base share their tokens."""

    kind = "tokens"
    corpus: Corpus
    base: Checkpoint
    direction: Direction

    @property
    def name(self) -> str:
        return self.corpus.name

    def build(self, folder: Path, cache: Cache) -> None:
        write_tokens(folder, self.corpus, Tokenizer(self.base, self.direction))

    def read(self, folder: Path) -> Tokens:
        return Tokens(folder)


@dataclass(frozen=True)
class ModelRecipe:
    """A pretrained or fine-tuned model, and how to run it."""

    weights: Checkpoint | FinetuneStep
    direction: Direction
    runtime: Runtime

    @property
    def name(self) -> str:
        return self.weights.name

    @property
    def base(self) -> Checkpoint:
        return self.weights if isinstance(self.weights, Checkpoint) else self.weights.parent.base

    @property
    def size(self) -> Size:
        return size_of(self.base)

    @property
    def ram(self) -> float:
        """The network as loaded, as cast, and as packed for decoding."""
        return 10 * self.size.parameters + WORKING_RAM

    def tokens(self, corpus: Corpus) -> TokensStep:
        return TokensStep(corpus, self.base, self.direction)

    def checkpoint(self, cache: Cache) -> Checkpoint:
        return self.weights if isinstance(self.weights, Checkpoint) else cache.load(self.weights)

    def load(self, cache: Cache) -> Model:
        runtime = self.runtime
        where = runtime.device, runtime.threads  # which two equal runtimes may differ in
        return _load(self.checkpoint(cache), self.direction, runtime, where)


@lru_cache(maxsize=2)
def _load(checkpoint: Checkpoint, direction: Direction, runtime: Runtime, _where: object) -> Model:
    return Model(checkpoint, direction, runtime)


@dataclass(frozen=True)
class FinetuneStep(Step[Checkpoint]):
    kind = "model"
    parent: ModelRecipe
    train: TokensStep
    dev: TokensStep | None
    settings: FinetuneSettings
    seed: int
    domain: str = field(compare=False)

    @property
    def name(self) -> str:
        return f"{self.parent.name} + {self.domain}"

    def cost(self, cache: Cache) -> Cost:
        weights = 4 * self.parent.size.parameters
        # Weights, gradients and Adam's two moments; a checkpoint is written beside the last one.
        ram = 6 * weights + (
            0 if self.parent.runtime.on_gpu else 1.5e6 * self.settings.batch_tokens
        )
        return Cost(disk=weights, scratch=7 * weights, ram=ram * self.settings.devices)

    def build(self, folder: Path, cache: Cache) -> None:
        from knnmt_exp.training.finetune import Finetuner  # Lightning takes seconds to import
        from knnmt_exp.training.loop import fit

        checkpoint, runtime = self.parent.checkpoint(cache), self.parent.runtime
        tokenizer = Tokenizer(self.parent.base, self.parent.direction)
        network = load_network(checkpoint, runtime)
        train, dev = cache.load(self.train), cache.load(self.dev) if self.dev else None
        learner = Finetuner(network, tokenizer, train, dev, self.settings, self.seed)
        epochs, devices = self.settings.epochs, self.settings.devices
        write_json(
            folder / HISTORY, fit(learner, epochs, devices, runtime, cache.checkpoints(self))
        )
        network.save_pretrained(folder)
        tokenizer.raw.save_pretrained(folder)

    def read(self, folder: Path) -> Checkpoint:
        return Checkpoint(read_json(folder / MANIFEST)["id"], self.name, str(folder))
