"""From settings to the steps that they ask for. Nothing is built here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from knnmt_exp.combiners.base import KnnSettings
from knnmt_exp.combiners.choice import CombinerSettings, Trained, Untrained, default_lambda
from knnmt_exp.combiners.kok import KokSettings
from knnmt_exp.compute.runtime import resolve
from knnmt_exp.corpus.splits import Domain, Split
from knnmt_exp.errors import UserError
from knnmt_exp.localisation.store import OwnedStore
from knnmt_exp.nmt.checkpoint import find_checkpoint
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.pipeline.settings import BASE_DOMAIN, Settings, System
from knnmt_exp.pipeline.steps.combiner import CombinerStep, FeaturesStep
from knnmt_exp.pipeline.steps.decoding import (
    AccuracyStep,
    HypothesesStep,
    RetrievalRecipe,
    SystemRecipe,
)
from knnmt_exp.pipeline.steps.memory import ConfidenceStep, KeysStep, RetrieverRecipe, StoreStep
from knnmt_exp.pipeline.steps.models import FinetuneStep, ModelRecipe
from knnmt_exp.pipeline.steps.owned import OwnedRecipe
from knnmt_exp.pipeline.steps.revision import NeighboursStep, PairsStep, RevisedStep, ReviserStep
from knnmt_exp.pipeline.steps.tuning import TuneStep
from knnmt_exp.revision.methods import DEFAULTS

WITH_RETRIEVAL = ("knn", "knn_finetuned", "revised")


class Recipes:
    """A split is read only when a step needs it, so tuning never opens the test set."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        if settings.store and (settings.data.train or "finetuned" in settings.system):
            raise UserError(
                "store= takes the place of data.train, and its model is named with model.name=. "
                "To put more pairs in it, use stage=add input=FILE."
            )
        self.domain = Domain.downstream(settings.data, settings.downstream)
        self.runtime = resolve(settings.runtime)
        batch_tokens = settings.search.batch_tokens_on(self.runtime)
        self.search = replace(settings.search, batch_tokens=batch_tokens)

    @cached_property
    def upstream(self) -> ModelRecipe:
        model, data = self.settings.model, self.settings.data
        direction = Direction(data.src, data.tgt, model.prefix)
        checkpoint = find_checkpoint(model.name, model.revision)
        base = ModelRecipe(checkpoint, direction, self.runtime)
        if self.settings.upstream == BASE_DOMAIN:
            return base
        domain = Domain.under_root(data, self.settings.upstream, "upstream")
        return replace(base, weights=self._finetune(base, domain))

    @property
    def finetune(self) -> FinetuneStep:
        return self._finetune(self.upstream, self.domain)

    def _finetune(self, parent: ModelRecipe, domain: Domain) -> FinetuneStep:
        train = parent.tokens(domain["train"])
        dev = parent.tokens(domain["dev"]) if domain.has("dev") else None
        settings = self.settings
        parent = replace(parent, runtime=parent.runtime.for_training)
        return FinetuneStep(parent, train, dev, settings.finetune, settings.seed, domain.name)

    def model(self, system: System) -> ModelRecipe:
        if system in ("finetuned", "knn_finetuned"):
            return replace(self.upstream, weights=self.finetune)
        return self.upstream

    def keys(self, system: System, split: Split = "train") -> KeysStep:
        model = self.model(system)
        return KeysStep(model, model.tokens(self.domain[split]), self.settings.model.key_layer)

    @property
    def pairs(self) -> PairsStep:
        mining, method = self.settings.mining, self.settings.reviser.method
        k = DEFAULTS[method].k if mining.k == "auto" else mining.k
        r = DEFAULTS[method].r if mining.r == "auto" else mining.r
        if self.settings.ablation == "no_filtering":
            r = 100.0
        same_token = method == "same_token"
        searched = self.retriever("knn" if same_token else "knn_finetuned")
        return PairsStep(NeighboursStep(searched, k, same_token), self.keys("knn"), r, method)

    @property
    def reviser(self) -> ReviserStep:
        wanted = self.settings.reviser
        alpha = 0.0 if self.settings.ablation == "no_consistency" else wanted.resolved_alpha
        return ReviserStep(self.pairs, replace(wanted, alpha=alpha), self.settings.seed)

    @cached_property
    def owned(self) -> OwnedStore:
        if self.settings.store is None:
            raise UserError("Name the store with store=DIR. stage=datastore export=DIR makes one.")
        return OwnedStore(self.settings.store)

    def stored_sources(self) -> Sequence[str]:
        if self.settings.store:
            return [pair.source for pair in self.owned.pairs]
        return self.domain["train"].sources if self.domain.has("train") else ()

    def store(self, system: System) -> StoreStep:
        if self.settings.store:
            raise UserError(
                "store= works only with a combiner that needs no training or tuning. "
                "For this job, name the corpus with data.train=."
            )
        return RevisedStep(self.reviser) if system == "revised" else self.keys(system)

    def retriever(self, system: System) -> RetrieverRecipe:
        return RetrieverRecipe.over(self.store(system), self.settings.index)

    def knn(self, combiner: CombinerSettings, online: bool) -> KnnSettings:
        knn, default = self.settings.knn, default_lambda(combiner, online)
        return replace(knn, lambda_=default) if knn.lambda_ == "auto" else knn

    def combiner(self, system: System) -> Untrained | CombinerStep:
        wanted, knn = self.settings.combiner, self.settings.knn.without_lambda()
        if isinstance(wanted, KokSettings):
            raise UserError("combiner=kok learns from post-edits, so it needs stage=online.")
        if not isinstance(wanted, Trained):
            return wanted
        train = self.keys(system)
        confidence = ConfidenceStep(train.model, train.tokens) if wanted.name == "robust" else None
        features = FeaturesStep(self.retriever(system), self.keys(system, "dev"), knn.k)
        return CombinerStep(features, confidence, knn, wanted, self.settings.seed)

    def tuned(self, system: System) -> TuneStep:
        if system not in WITH_RETRIEVAL:
            raise UserError(
                f"system={system} has nothing to tune. Use {', '.join(WITH_RETRIEVAL)}."
            )
        combiner = self.combiner(system)
        if isinstance(combiner, CombinerStep):
            raise UserError(
                f"combiner={combiner.settings.name} learns its own lambda: do not tune it."
            )
        tune, dev = self.settings.tune, self.keys(system, "dev")
        plain, retriever = self._plain(system), self.retriever(system)
        confidence, ks = ConfidenceStep(dev.model, dev.tokens), tuple(sorted(set(tune.ks)))
        return TuneStep(
            plain, retriever, combiner, dev, confidence, tune.decodes, tune.sentences, ks
        )

    def _plain(self, system: System) -> SystemRecipe:
        return SystemRecipe(system, self.model(system), self.search)

    def retrieval(self, system: System) -> RetrievalRecipe:
        settings = self.settings
        knn = self.tuned(system) if settings.tune.use else self.knn(settings.combiner, online=False)
        if settings.store:
            owned = OwnedRecipe.of(self.owned, settings.index, self.runtime.device)
            return RetrievalRecipe(owned, knn, self.combiner(system))
        return RetrievalRecipe(self.retriever(system), knn, self.combiner(system))

    def system(self, system: System) -> SystemRecipe:
        retrieval = self.retrieval(system) if system in WITH_RETRIEVAL else None
        return replace(self._plain(system), retrieval=retrieval)

    def hypotheses(self, system: System, split: Split | None = None) -> HypothesesStep:
        return HypothesesStep(self.system(system), self.domain[split or self.settings.split])

    def accuracy(self, system: System) -> AccuracyStep | None:
        """Measured on dev, as in the paper, for a store from the cache."""
        if system not in WITH_RETRIEVAL or self.settings.store or not self.domain.has("dev"):
            return None
        knn = self.tuned(system) if self.settings.tune.use else self.settings.knn.without_lambda()
        return AccuracyStep(self.retriever(system), self.keys(system, "dev"), knn)
