"""How far to move the keys, judged on pairs that the reviser did not learn from."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NotRequired, TypedDict

import torch

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.combiners.base import Combiner, KnnSettings
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.decoding.translator import SearchSettings, Translator
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.datastore import write_datastore
from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.index import open_index
from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.scanning import search_rows
from knnmt_exp.memory.store import Store
from knnmt_exp.pipeline.steps.revision import ReviserStep
from knnmt_exp.pipeline.steps.stores import CachedStore
from knnmt_exp.retrievers.tokens import AllTokens
from knnmt_exp.scoring.surface import bleu, chrf
from knnmt_exp.transforms.revision.network import TrainedReviser

AMOUNTS = (0.5, 1.0)


class Trial(TypedDict):
    amount: float
    scale: float
    accuracy: float
    bleu: NotRequired[float]
    chrf: NotRequired[float]


class Amount(TypedDict):
    amount: float
    scale: float | None
    held_out: int  # sentences
    trials: list[Trial]  # the first is of the original keys


@dataclass(frozen=True)
class AmountStep(Step[Amount]):
    """It translates: keys that name more tokens under teacher forcing can still translate worse."""

    kind = "amount"
    reviser: ReviserStep
    combiner: Combiner
    given: float | None  # then it only measures

    @property
    def name(self) -> str:
        return f"{self.reviser.name}, for {self.combiner.name}"

    @property
    def _original(self) -> CachedStore:
        return self.reviser.pairs.neighbours.store

    def cost(self, cache: Cache) -> Cost:
        keys, index = self._original.datastore.cost(cache), self._original.index.cost(cache)
        return Cost(scratch=keys.disk + index.disk, ram=keys.ram + 2 * index.ram)

    def build(self, folder: Path, cache: Cache) -> None:
        links, trials = self.reviser.pairs.links(cache), []
        held_out: list[int] = links.held_out.tolist() if links else []
        if held_out:
            judge = _HeldOut(self, cache, held_out)
            trials = [judge.trial(0.0, self._original.load(cache))]
            for amount in AMOUNTS if self.given is None else filter(None, [self.given]):
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    trials.append(judge.trial(amount, self._revised(amount, Path(scratch), cache)))
        chosen = Amount(amount=self.given or 0.0, scale=None, held_out=len(held_out), trials=trials)
        if trials:
            best = max(trials, key=merit) if self.given is None else trials[-1]
            chosen |= {"amount": best["amount"], "scale": best["scale"]}
        write_json(folder / "amount.json", chosen)

    def _revised(self, amount: float, folder: Path, cache: Cache) -> Store:
        original, step = cache.load(self._original.datastore), self._original.index
        change = replace(self.reviser.load(cache), amount=amount).change()
        entries = write_datastore(folder, change.applied_to(original, original.header))
        step.plan.write(folder, entries)
        index = open_index(folder, entries, self._original.settings, step.runtime.device)
        return Store.of(entries, index, step.runtime.device)

    def read(self, folder: Path) -> Amount:
        chosen: Amount = read_json(folder / "amount.json")
        return chosen


def merit(trial: Trial) -> float:
    """BLEU alone is noisy on so few sentences, and forgives fluent text that leaves the source."""
    return trial["bleu"] + trial["chrf"]


def verdict(chosen: Amount) -> str:
    amount, trials = chosen["amount"], chosen["trials"]
    moved = f"moves the keys by {amount:g} x its shift" if amount else "leaves the keys as they are"
    if trials and "bleu" in trials[0]:
        return f"The reviser {moved}: that translated {chosen['held_out']} held-out sentences best."
    if trials or amount:
        return f"The reviser {moved}, as reviser.amount says."
    return f"The reviser {moved}: too few pairs to judge it on. reviser.amount=1 moves them anyway."


def _nearest(searches: list[Neighbours]) -> float:
    return float(torch.cat([found.distances[:, 0] for found in searches]).median())


class _HeldOut:
    """Asks a store for some of its pairs, as if they were new."""

    def __init__(self, step: AmountStep, cache: Cache, held_out: list[int]) -> None:
        keys = step.reviser.pairs.upstream
        self._step, self._model = step, keys.model.load(cache)
        self._original: Entries = cache.load(keys)
        self._rows = self._original.rows_of(held_out)
        found = map(self._original.texts.get, held_out)
        self._pairs: list[Pair] = [each.pair for each in found if each]
        self._choice = step.combiner.choose(KnnSettings())
        self._sources = [pair.source for pair in self._pairs]
        original = step.reviser.pairs.neighbours.store.load(cache)
        self._usual_distance = _nearest(self._search(original.hiding(self._sources)))

    def _search(self, store: Store) -> list[Neighbours]:
        return [each for _, each in search_rows(store, self._original, self._rows, self._choice.k)]

    def trial(self, amount: float, store: Store) -> Trial:
        store = store.hiding(self._sources)
        searches = self._search(store)
        # The scale follows the distance from a new sentence's states to their nearest keys.
        # Near-copies lie almost at zero, where any shift would multiply it.
        floor = store.scale / 2
        scale = store.scale * (max(_nearest(searches), floor) / max(self._usual_distance, floor))
        guesses = torch.cat([f.likeliest(self._choice.at(scale).temperature) for f in searches])
        right = guesses.cpu().numpy() == self._original.values[self._rows]
        trial = Trial(amount=amount, scale=scale, accuracy=100 * float(right.mean()))
        if self._step.given is None:
            store = replace(store, header=replace(store.header, scale=scale))
            retrieval = Retrieval(store, AllTokens(), self._step.combiner, self._choice)
            lines = Translator(self._model, SearchSettings(), retrieval).translate(self._sources)
            texts, targets = [line.text for line in lines], [pair.target for pair in self._pairs]
            trial["bleu"] = bleu(texts, targets, self._model.direction.tgt).score
            trial["chrf"] = chrf(texts, targets).score
        return trial


@dataclass(frozen=True)
class ReviserRecipe:
    """A trained reviser, and how much of its shift to apply."""

    network: ReviserStep
    amount: AmountStep | float

    def load(self, cache: Cache) -> TrainedReviser:
        if not isinstance(self.amount, AmountStep):
            return replace(self.network.load(cache), amount=self.amount)
        chosen = cache.load(self.amount)
        return replace(self.network.load(cache), amount=chosen["amount"], scale=chosen["scale"])
