"""The learned combiners, and the features of dev that they learn from."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor

from knnmt_exp.artifacts.budget import Cost
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import write_json
from knnmt_exp.artifacts.step import Step
from knnmt_exp.combiners.adaptive import Adaptive
from knnmt_exp.combiners.base import KnnSettings
from knnmt_exp.combiners.choice import Trained
from knnmt_exp.combiners.learned import TOP, Learned
from knnmt_exp.combiners.robust import Robust
from knnmt_exp.compute.kernels import top_k
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.steps.memory import ConfidenceStep, KeysStep, RetrieverRecipe
from knnmt_exp.pipeline.steps.models import HISTORY

Tensors = dict[str, Tensor]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeaturesStep(Step[Tensors]):
    """What each token of dev retrieves under teacher forcing, and what the model makes of it."""

    kind = "features"
    retriever: RetrieverRecipe
    dev: KeysStep
    k: int

    @property
    def name(self) -> str:
        return f"{self.dev.tokens.name} in {self.retriever.store.name}"

    def cost(self, cache: Cache) -> Cost:
        size = self.dev.shape(cache)[0] * (25 * self.k + 60)
        return Cost(disk=size, ram=self.dev.model.memory + self.retriever.index.cost(cache).ram)

    def build(self, folder: Path, cache: Cache) -> None:
        tokens, queries = cache.load(self.dev.tokens), cache.load(self.dev)
        sentences = np.repeat(np.arange(len(tokens)), tokens.targets.lengths)
        unseen = torch.from_numpy(self._unseen(cache)[sentences])
        found = [part for _, part in self.retriever.load(cache).search_all(queries, self.k)]
        features = {
            name: torch.cat([getattr(part, name) for part in found]).cpu()
            for name in ("ids", "distances", "tokens", "valid")
        }
        features |= {
            "labels": torch.tensor(queries.values).long(),
            "sentences": torch.tensor(sentences),
        }
        wanted = torch.cat([features["labels"][:, None], features["tokens"]], 1)

        def keep(log_probs: Tensor, rows: np.ndarray) -> Tensor:
            chosen = log_probs.gather(1, wanted[rows].to(log_probs.device))
            return torch.cat([chosen, top_k(log_probs, TOP)[0]], 1)

        kept = dict(self.dev.model.load(cache).predictions(tokens, keep))
        of_label, now, top = torch.cat([kept[i] for i in sorted(kept)]).split([1, self.k, TOP], 1)
        features |= {"label_log_probs": of_label[:, 0], "now": now, "top": top}
        tensors = {name: values[unseen] for name, values in features.items()}
        (folder / "features.safetensors").write_bytes(save(tensors))

    def _unseen(self, cache: Cache) -> np.ndarray:
        """A stored sentence finds itself, and would teach that retrieval never errs."""
        dev, stored = self.dev.tokens.corpus, self.retriever.store.source.tokens.corpus
        unseen = ~np.array(dev.seen_in(stored.sources))[cache.load(self.dev.tokens).lines]
        if unseen.sum() < 2:
            raise UserError(
                f"A learned combiner needs sentences that are not in the store, and {dev.name} has "
                f"{unseen.sum()}. Name held-out text with data.dev=STEM."
            )
        if not unseen.all():
            log.warning(
                "%s: %d sentence(s) are in the store, and are left out.", dev.name, (~unseen).sum()
            )
        return unseen

    def read(self, folder: Path) -> Tensors:
        return load_file(folder / "features.safetensors")


@dataclass(frozen=True)
class CombinerStep(Step[Tensors]):
    """The weights of an Adaptive combiner or, given the store's `confidence`, a Robust one."""

    kind = "combiner"
    features: FeaturesStep
    confidence: ConfidenceStep | None
    knn: KnnSettings  # its lambda plays no part
    settings: Trained
    seed: int

    @property
    def name(self) -> str:
        return f"{self.settings.name} on {self.features.name}"

    def _untrained(self, cache: Cache) -> Learned:
        store = cache.load(self.features.retriever.store)
        knn = self.knn.resolve(store.scale)
        if self.confidence is None:
            return Adaptive(knn)
        # The published perturbation fades over the first fifth of training.
        steps = (
            self.settings.epochs
            * len(cache.load(self.features)["labels"])
            / self.settings.batch_size
        )
        return Robust(knn, torch.tensor(cache.load(self.confidence)), store.width, steps / 5)

    def build(self, folder: Path, cache: Cache) -> None:
        from knnmt_exp.training.combiner import CombinerLearner  # Lightning takes seconds to import
        from knnmt_exp.training.loop import fit

        torch.manual_seed(self.seed)
        combiner, features = self._untrained(cache), cache.load(self.features)
        is_robust, ids = isinstance(combiner, Robust), features["ids"]
        features["then"] = (
            combiner.get_buffer("confidence")[ids] if is_robust else torch.zeros(ids.shape)
        )
        learner = CombinerLearner(combiner, features, self.settings, self.seed)
        runtime = replace(self.features.dev.model.runtime, precision="fp32")
        history = fit(learner, self.settings.epochs, 1, runtime, cache.checkpoints(self))
        write_json(folder / HISTORY, history)
        (folder / "combiner.safetensors").write_bytes(save(combiner.state_dict()))

    def read(self, folder: Path) -> Tensors:
        return load_file(folder / "combiner.safetensors")

    def load(self, cache: Cache) -> Learned:
        combiner = self._untrained(cache)
        combiner.load_state_dict(cache.load(self))
        return combiner.requires_grad_(False).to(self.features.dev.model.runtime.device)
