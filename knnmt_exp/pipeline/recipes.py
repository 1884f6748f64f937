"""From settings to the steps that they ask for. Nothing is built here."""

from dataclasses import replace
from functools import cached_property

from knnmt_exp.combiners.base import Combiner, KnnChoice, KnnSettings
from knnmt_exp.combiners.faithful import Faithful
from knnmt_exp.combiners.learned import Learned
from knnmt_exp.compute.runtime import resolve
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.splits import Domain, Split
from knnmt_exp.errors import UserError
from knnmt_exp.memory.exported import ExportedMemory
from knnmt_exp.nmt.checkpoint import find_checkpoint
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.pipeline.own_store import domain_beside_store, open_store, settings_of_store
from knnmt_exp.pipeline.settings import BASE_DOMAIN, Settings
from knnmt_exp.pipeline.steps.amount import AmountStep, ReviserRecipe
from knnmt_exp.pipeline.steps.audit import AuditStep
from knnmt_exp.pipeline.steps.combiner import CombinerStep
from knnmt_exp.pipeline.steps.decoding import (
    AccuracyStep,
    HypothesesStep,
    RetrievalRecipe,
    SystemRecipe,
)
from knnmt_exp.pipeline.steps.models import FinetuneStep, ModelRecipe, TokensStep
from knnmt_exp.pipeline.steps.revision import NeighboursStep, PairsStep, ReviserStep
from knnmt_exp.pipeline.steps.stores import (
    NO_KEYS,
    CachedStore,
    DatastoreStep,
    EmptyStore,
    ExportedStore,
    KeysStep,
    Loadable,
    StoreRecipe,
    TextsStep,
    TransformedStep,
)
from knnmt_exp.pipeline.steps.tuning import TuneStep
from knnmt_exp.pipeline.systems import SYSTEMS, WITH_RETRIEVAL, System
from knnmt_exp.transforms.base import Transform
from knnmt_exp.transforms.none import Unchanged
from knnmt_exp.transforms.reviser import DEFAULTS, Revision


class Recipes:
    """A split is read only when a step needs it, so tuning never opens the test set."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings = settings_of_store(settings)
        self.domain = domain_beside_store(settings) or Domain.downstream(
            settings.data, settings.downstream
        )
        self.runtime = resolve(settings.runtime)
        batch_tokens = settings.search.batch_tokens_on(self.runtime)
        self.search = replace(settings.search, batch_tokens=batch_tokens)

    # Text

    @cached_property
    def exported(self) -> ExportedMemory | None:
        return open_store(self.settings, self.runtime, lambda: self.upstream)

    @cached_property
    def train(self) -> Corpus:
        """Whatever an exported store cannot give as it is, is built from its pairs."""
        if self.exported is None:
            return self.domain["train"]
        if not (pairs := list(self.exported.store.pairs())):
            raise UserError(f"{self.settings.store} is empty. Put pairs in it with stage=add.")
        return Corpus.of_pairs(self.exported.path.name, pairs)

    @property
    def stored(self) -> Corpus | None:
        """The training text, if there is any."""
        has_pairs = self.exported.store.pair_count if self.exported else self.domain.has("train")
        return self.train if has_pairs else None

    def tokens(self, split: Split) -> TokensStep:
        return self.upstream.tokens(self.train if split == "train" else self.domain[split])

    def audits(self) -> list[AuditStep]:
        """Return the step that checks a user's memory, if this job builds a store from one."""
        data = self.settings.data
        is_users_own = data.train or (data.root and self.settings.export)
        if self.exported or not (is_users_own and SYSTEMS[self.settings.system].retrieves):
            return []
        return [AuditStep(self.train, self.train.details, data.src, data.tgt)]

    # Models

    @cached_property
    def upstream(self) -> ModelRecipe:
        model, data = self.settings.model, self.settings.data
        direction = Direction(data.src, data.tgt, model.prefix)
        checkpoint = find_checkpoint(model.name, model.revision)
        base = ModelRecipe(checkpoint, direction, self.runtime)
        if self.settings.upstream == BASE_DOMAIN:
            return base
        domain = Domain.under_root(data, self.settings.upstream, "upstream")
        return replace(base, weights=self._finetune(base, domain["train"], domain))

    @property
    def finetune(self) -> FinetuneStep:
        return self._finetune(self.upstream, self.train, self.domain)

    def _finetune(self, parent: ModelRecipe, corpus: Corpus, domain: Domain) -> FinetuneStep:
        parent = replace(parent, runtime=parent.runtime.for_training)
        train, settings = parent.tokens(corpus), self.settings
        dev = parent.tokens(domain["dev"]) if domain.has("dev") else None
        return FinetuneStep(parent, train, dev, settings.finetune, settings.seed, domain.name)

    def model(self, system: System) -> ModelRecipe:
        if SYSTEMS[system].finetuned:
            return replace(self.upstream, weights=self.finetune)
        return self.upstream

    # Stores

    @cached_property
    def chosen(self) -> System:
        """`settings.system`, except that a revised store makes kNN-MT `revised`."""
        revised = self.exported and "reviser" in self.exported.store.header.transforms
        return "revised" if revised and self.settings.system == "knn" else self.settings.system

    def keys(self, system: System, split: Split = "train") -> KeysStep:
        return KeysStep(self.model(system), self.tokens(split), self.settings.model.key_layer)

    def _transforms(self, system: System) -> dict[str, Transform]:
        named = {role: getattr(self.settings, role) for role in SYSTEMS[system].transforms}
        return {role: each for role, each in named.items() if not isinstance(each, Unchanged)}

    def cached_store(self, system: System) -> CachedStore:
        keys = self.keys(system)
        needs_keys = self.settings.retriever.needs_keys or self._transforms(system)
        texts = TextsStep(keys.model, keys.tokens, keys.layer)
        datastore: DatastoreStep = keys if needs_keys else texts
        for role, transform in self._transforms(system).items():
            needs = tuple(self._need(name, system, datastore) for name in transform.needs)
            resolved = self._revision if isinstance(transform, Revision) else transform
            datastore = TransformedStep(datastore, role, resolved, needs)
        return CachedStore.over(datastore, self.settings.index)

    def _need(self, name: str, system: System, datastore: DatastoreStep) -> Loadable:
        match name:
            case "model":
                return self.model(system)
            case "store":
                return CachedStore.over(datastore, self.settings.index)
            case "trained_reviser":
                return ReviserRecipe(self.reviser, self.amount)
        raise UserError(f"A transform can need model, store or trained_reviser, not {name}.")

    def store(self, system: System) -> StoreRecipe:
        """The one place that decides where a system's store lives."""
        design = SYSTEMS[system]
        if not design.retrieves:
            return self.empty_store(system)
        if self.exported and not design.finetuned:
            applied = set(self.exported.store.header.transforms)
            if not self.settings.retriever.needs_keys:
                applied -= NO_KEYS.keys()
            if self._transforms(system).keys() <= applied <= set(design.transforms):
                return ExportedStore(self.exported.version, self.settings.index, self.exported)
        return self.cached_store(system)

    def empty_store(self, system: System) -> EmptyStore:
        return EmptyStore(self.model(system), self.settings.model.key_layer)

    # Revised keys

    @property
    def _revision(self) -> Revision:
        wanted = self.settings.reviser
        if not isinstance(wanted, Revision):
            raise UserError(f"reviser={wanted.name} is not trained on pairs. Use stage=revise.")
        alpha = 0.0 if self.settings.ablation == "no_consistency" else wanted.resolved_alpha
        return wanted.model_copy(update={"alpha": alpha, "lr": wanted.resolved_lr})

    @property
    def pairs(self) -> PairsStep:
        mining, method = self.settings.mining, self._revision.method
        k = DEFAULTS[method].k if mining.k == "auto" else mining.k
        r = DEFAULTS[method].r if mining.r == "auto" else mining.r
        if self.settings.ablation == "no_filtering":
            r = 100.0
        keys = self.keys("knn_finetuned" if DEFAULTS[method].published else "knn")
        searched = CachedStore.over(keys, self.settings.index)
        neighbours = NeighboursStep(searched, k, same_token=method == "same_token")
        return PairsStep(neighbours, self.keys("knn"), r, method)

    @property
    def reviser(self) -> ReviserStep:
        whatever_amount = self._revision.model_copy(update={"amount": "auto"})
        return ReviserStep(self.pairs, whatever_amount, self.settings.seed)

    @property
    def amount(self) -> AmountStep | float:
        given = None if self._revision.amount == "auto" else self._revision.amount
        if self._revision.method != "contrastive":
            return 1.0 if given is None else given
        combiner = self.settings.combiner
        is_untrained = isinstance(combiner, Learned) and combiner.needs_training
        if given is not None or is_untrained or combiner.needs_corrections:
            combiner = Faithful()
        return AmountStep(self.reviser, combiner, given)

    # Retrieval

    def trained_combiner(self, system: System, combiner: Learned) -> CombinerStep:
        settings, model, store = self.settings, self.model(system), self.store(system)
        knn = combiner.choose(settings.knn).without_lambda()
        dev = self.tokens("dev") if combiner.needs_dev else None
        return CombinerStep(combiner, model, store, settings.retriever, knn, dev, settings.seed)

    def untuned(self, system: System, store: StoreRecipe, combiner: Combiner) -> RetrievalRecipe:
        from_empty = isinstance(store, EmptyStore)
        knn, retriever = combiner.choose(self.settings.knn, from_empty), self.settings.retriever
        if not (isinstance(combiner, Learned) and combiner.needs_training):
            return RetrievalRecipe(store, retriever, combiner, knn)
        if from_empty:
            raise UserError(
                f"combiner={combiner.name} is trained for a store, and this memory starts empty. "
                "Add online.from_store=true, or use a combiner that needs no training."
            )
        return RetrievalRecipe(store, retriever, self.trained_combiner(system, combiner), knn)

    def _over_own_store(self, system: System) -> RetrievalRecipe:
        combiner = self.settings.combiner
        if combiner.needs_corrections:
            raise UserError(
                f"combiner={combiner.name} learns from post-edits, so it needs stage=online."
            )
        return self.untuned(system, self.store(system), combiner)

    def tuned(self, system: System) -> TuneStep:
        tune, combiner = self.settings.tune, self.settings.combiner
        if system not in WITH_RETRIEVAL:
            raise UserError(
                f"system={system} has nothing to tune. Use {', '.join(WITH_RETRIEVAL)}."
            )
        if combiner.default_lambda is None and not combiner.needs_corrections:
            raise UserError(f"combiner={combiner.name} learns its own lambda: do not tune it.")
        start = replace(self._over_own_store(system), knn=combiner.choose(KnnSettings()))
        plain, ks = self.plain(system), tuple(sorted(set(tune.ks)))
        dev = self.keys(system, "dev")
        return TuneStep(plain, start, dev, tune.decodes, tune.sentences, ks, self.bleu_tokenizer)

    @property
    def bleu_tokenizer(self) -> str:
        return self.settings.bleu.tokenizer_for(self.settings.data.tgt)

    def retrieval(self, system: System) -> RetrievalRecipe:
        retrieval = self._over_own_store(system)
        if not self.settings.tune.use:
            return retrieval
        for name in self._chosen_knn():
            raise UserError(f"tune.use=true would overrule knn.{name}. Drop one of them.")
        return replace(retrieval, knn=self.tuned(system))

    def _chosen_knn(self) -> list[str]:
        """Those that the user set. An experiment's own values are there to be overruled."""
        given = self.settings.given
        ours, default = (each.to_dict()["knn"] for each in (self.settings, Settings()))
        return [
            name
            for name, value in ours.items()
            if value != "auto"
            and (f"knn.{name}" in given or (value != default[name] and "experiment" not in given))
        ]

    def growing(self, combiner: Combiner) -> RetrievalRecipe:
        """For a memory that learns from post-edits. It starts from `store=` if that is set."""
        settings, system = self.settings, self.chosen
        if settings.tune.use:
            raise UserError(
                "tune.use is for a stored datastore. Online, sweep knn.lambda on split=dev."
            )
        if self.starts_from_store:
            return self.untuned(system, self.store(system), combiner)
        if system == "revised":
            raise UserError(
                "system=revised needs a store to start from: add online.from_store=true."
            )
        return self.untuned(system, self.empty_store(system), combiner)

    @property
    def starts_from_store(self) -> bool:
        return self.settings.online.from_store or self.exported is not None

    # Systems

    def plain(self, system: System) -> SystemRecipe:
        return SystemRecipe(system, self.model(system), self.search)

    def system(self, system: System) -> SystemRecipe:
        retrieval = self.retrieval(system) if SYSTEMS[system].retrieves else None
        return replace(self.plain(system), retrieval=retrieval)

    def hypotheses(self, system: System, split: Split | None = None) -> HypothesesStep:
        return HypothesesStep(self.system(system), self.domain[split or self.settings.split])

    def accuracy(self, system: System) -> AccuracyStep | None:
        """Measured on dev, as in the paper."""
        has_keys = SYSTEMS[system].retrieves and self.settings.retriever.needs_keys
        if not (has_keys and self.domain.has("dev")):
            return None
        knn = self.retrieval(system).knn
        knn = knn.without_lambda() if isinstance(knn, KnnChoice) else knn
        return AccuracyStep(self.store(system), self.keys(system, "dev"), knn)
