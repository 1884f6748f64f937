"""From a store's neighbours to the revised keys."""

from dataclasses import dataclass
from pathlib import Path

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.pipeline.steps.models import HISTORY, WORKING_RAM
from knnmt_exp.pipeline.steps.stores import CachedStore, KeysStep
from knnmt_exp.transforms.reviser import Revision, Variant
from knnmt_exp.transforms.revision.contrastive import MinedLinks, write_contrastive_pairs
from knnmt_exp.transforms.revision.mining import MinedPairs, SelfJoin, write_neighbours, write_pairs
from knnmt_exp.transforms.revision.network import Counterparts, Reviser, TrainedReviser
from knnmt_exp.transforms.revision.released import KEYS_A_QUERY, write_released_pairs


@dataclass(frozen=True)
class NeighboursStep(Step[SelfJoin]):
    kind = "neighbours"
    version = 2
    store: CachedStore
    k: int
    same_token: bool

    @property
    def name(self) -> str:
        return f"{self.store.name}, k={self.k}"

    def cost(self, cache: Cache) -> Cost:
        keys, _ = self.store.datastore.shape(cache)
        return Cost(disk=8 * keys * self.k, ram=self.store.ram(cache))

    def build(self, folder: Path, cache: Cache) -> None:
        store, runtime = self.store.load(cache), self.store.index.runtime
        write_neighbours(folder, store, self.k, runtime, self.same_token)

    def read(self, folder: Path) -> SelfJoin:
        return SelfJoin(folder)


@dataclass(frozen=True)
class PairsStep(Step[MinedPairs]):
    kind = "pairs"
    neighbours: NeighboursStep
    upstream: KeysStep
    r: float
    method: Variant

    def __post_init__(self) -> None:
        if self.upstream.tokens != self.searched.tokens:
            raise ValueError("Two sets of keys pair up only if they came from the same tokens.")

    @property
    def searched(self) -> KeysStep:
        return self.neighbours.store.datastore.source

    @property
    def name(self) -> str:
        return f"{self.upstream.name}, {self.method}, r={self.r:g}"

    def cost(self, cache: Cache) -> Cost:
        keys, width = self.upstream.shape(cache)
        # The kept keys are the most retrieved, so they hold more than their share of the links.
        links = keys * self.neighbours.k * min(1, 2 * self.r / 100)
        ram = max(48 * keys, 20 * links) + WORKING_RAM
        pairs = keys * self.r / 100 * (KEYS_A_QUERY if self.method == "released" else 1)
        disk = pairs * (2 * width + 12)
        if self.method == "contrastive":
            return Cost(disk=disk + 12 * links + 12 * keys, ram=ram + 9 * keys * self.neighbours.k)
        return Cost(disk=disk, ram=ram)

    def build(self, folder: Path, cache: Cache) -> None:
        near, upstream = cache.load(self.neighbours), cache.load(self.upstream)
        if self.method == "contrastive":
            write_contrastive_pairs(folder, near, upstream, self.r)
        elif self.method == "released":
            write_released_pairs(folder, near.ids, upstream, cache.load(self.searched), self.r)
        else:
            write_pairs(folder, near.ids, upstream, self.r)

    def read(self, folder: Path) -> MinedPairs:
        return MinedPairs(folder)

    def links(self, cache: Cache) -> MinedLinks | None:
        return MinedLinks(cache.folder(self)) if self.method == "contrastive" else None

    def counterparts(self, cache: Cache) -> Counterparts:
        sides = dict.fromkeys([self.upstream, self.searched])  # only one with no fine-tuned model
        embeddings = [side.model.load(cache).embedding() for side in sides]
        return Counterparts([cache.load(side) for side in sides], embeddings)


@dataclass(frozen=True)
class ReviserStep(Step[Reviser]):
    """Its models are among its ancestors, through the pairs."""

    kind = "reviser"
    pairs: PairsStep
    settings: Revision
    seed: int

    @property
    def name(self) -> str:
        return f"{self.pairs.name}, alpha={self.settings.resolved_alpha:g}"

    def cost(self, cache: Cache) -> Cost:
        model = self.pairs.upstream.model
        weights = 4 * 5 * model.size.width * self.settings.hidden
        return Cost(disk=weights, scratch=6 * weights, ram=2 * model.ram + 4 * weights)

    def build(self, folder: Path, cache: Cache) -> None:
        from knnmt_exp.training.loop import fit  # Lightning takes seconds to import
        from knnmt_exp.training.reviser import ReviserLearner

        data, pairs = self.pairs.counterparts(cache), cache.load(self.pairs)
        learner = ReviserLearner(data, pairs, self.settings, self.seed)
        epochs, devices = self.settings.epochs, self.settings.devices
        runtime = self.pairs.upstream.model.runtime.for_training
        write_json(
            folder / HISTORY, fit(learner, epochs, devices, runtime, cache.checkpoints(self))
        )
        learner.reviser.save(folder)

    def read(self, folder: Path) -> Reviser:
        return Reviser.load(folder)

    def load(self, cache: Cache) -> TrainedReviser:
        runtime = self.pairs.upstream.model.runtime.for_training
        data, links = self.pairs.counterparts(cache), self.pairs.links(cache)
        return TrainedReviser(cache.load(self), data, runtime, links)
