"""Training a learned combiner."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.combiners.base import KnnChoice
from knnmt_exp.combiners.learned import Features, Learned
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.examples import gathered, own_examples
from knnmt_exp.decoding.forcing import collect_features
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import normalised
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.model import Model
from knnmt_exp.pipeline.steps.models import HISTORY, ModelRecipe, TokensStep
from knnmt_exp.pipeline.steps.stores import StoreRecipe
from knnmt_exp.retrievers.base import Retriever

FEWEST_PAIRS = 20
WEIGHTS = "combiner.safetensors"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CombinerStep(Step[dict[str, Tensor]]):
    """The weights of the combiner's network, for one store."""

    kind = "combiner"
    combiner: Learned
    model: ModelRecipe
    store: StoreRecipe
    retriever: Retriever
    knn: KnnChoice
    dev: TokensStep | None  # or else the store's own pairs
    seed: int

    @property
    def name(self) -> str:
        text = self.dev.name if self.dev else "its own pairs"
        return f"{self.combiner.name} on {text} in {self.store.name}"

    def cost(self, cache: Cache) -> Cost:
        return Cost(ram=self.model.ram + self.store.ram(cache))

    def build(self, folder: Path, cache: Cache) -> None:
        from knnmt_exp.training.combiner import CombinerLearner  # Lightning takes seconds to import
        from knnmt_exp.training.loop import fit

        model = self.model.load(cache)
        retrieval = Retrieval(self.store.load(cache), self.retriever, self.combiner, self.knn)
        if self.dev is None:
            features = self._own_features(model, retrieval)
        else:
            dev = cache.load(self.dev)
            unseen = self._unseen(retrieval.store, self.dev.corpus, dev.lines.tolist())
            sources, targets = ([side[i] for i in unseen] for side in (dev.sources, dev.targets))
            features = collect_features(model, retrieval, sources, targets)
        torch.manual_seed(self.seed)
        network = self._untrained(cache)
        learner = CombinerLearner(self.combiner, network, features, self.seed)
        runtime = replace(self.model.runtime, precision="fp32")
        history = fit(learner, self.combiner.epochs, 1, runtime, cache.checkpoints(self))
        write_json(folder / HISTORY, history)
        (folder / WEIGHTS).write_bytes(save(network.state_dict()))

    def _own_features(self, model: Model, retrieval: Retrieval) -> Features:
        if (pairs := retrieval.store.pair_count) < FEWEST_PAIRS:
            raise UserError(
                f"Fitting combiner={self.combiner.name} needs {FEWEST_PAIRS} pairs, and the store "
                f"has {pairs}. Add pairs, or use it as it is, with combiner.fit=false."
            )
        return gathered(own_examples(model, retrieval, self.seed))

    def _unseen(self, store: Store, dev: Corpus, lines: list[int]) -> list[int]:
        """A stored sentence finds itself, and would teach that retrieval never errs."""

        def is_stored(source: str) -> bool:
            return normalised(source) in (normalised(each.source) for each in store.matches(source))

        unseen = [i for i, line in enumerate(lines) if not is_stored(dev.sources[line])]
        if len(unseen) < 2 or not self.retriever.can_search(store):
            raise UserError(
                f"A learned combiner needs a store, and sentences that are not in the store. "
                f"{dev.name} has {len(unseen)}. Name held-out text with data.dev=STEM."
            )
        if seen := len(lines) - len(unseen):
            log.warning("%s: %d sentence(s) are in the store, and are left out.", dev.name, seen)
        return unseen

    def _untrained(self, cache: Cache) -> torch.nn.Module:
        return self.combiner.network(self.knn.at(self.store.scale(cache)), self.store.width(cache))

    def read(self, folder: Path) -> dict[str, Tensor]:
        return load_file(folder / WEIGHTS)

    def load(self, cache: Cache) -> Learned:
        network = self._untrained(cache)
        network.load_state_dict(cache.load(self))
        device = self.model.runtime.device
        return self.combiner.with_network(network.eval().requires_grad_(False).to(device))
