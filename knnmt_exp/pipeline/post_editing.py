"""The online stage: one method beside its baselines, scored by document length and position."""

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.combiners.choice import CombinerSettings, Trained
from knnmt_exp.combiners.fixed import FixedSettings
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.documents import joined, read_documents
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.evaluation import Lines, side_by_side
from knnmt_exp.pipeline.recipes import Recipes
from knnmt_exp.pipeline.steps.decoding import HypothesesStep, LinesStep
from knnmt_exp.pipeline.steps.online import EditorRecipe, MemoryOnlineStep, TuningOnlineStep
from knnmt_exp.results import BASELINE, Result
from knnmt_exp.scoring.documents import Layout, by_group
from knnmt_exp.scoring.surface import bleu


def editor_recipe(recipes: Recipes, combiner: CombinerSettings) -> EditorRecipe:
    settings = recipes.settings
    if isinstance(combiner, Trained):
        raise UserError(
            f"combiner={combiner.name} is trained for one fixed store. "
            "Online, use fixed, gated, kmeans or kok."
        )
    if settings.tune.use:
        raise UserError(
            "tune.use is for a stored datastore. Online, sweep knn.lambda on split=dev."
        )
    from_store = settings.online.from_store
    if settings.system == "revised" and not from_store:
        raise UserError("system=revised needs a store to start from: add online.from_store=true.")
    base = recipes.retriever(settings.system) if from_store else None
    model, layer = recipes.model(settings.system), settings.model.key_layer
    return EditorRecipe(
        model, recipes.search, layer, recipes.knn(combiner, not from_store), combiner, base
    )


def _documents(recipes: Recipes) -> tuple[Corpus, ...]:
    settings = recipes.settings
    return tuple(read_documents(recipes.domain, settings.split, settings.online.cuts))


def online_steps(recipes: Recipes) -> dict[str, LinesStep]:
    """The pre-trained model, fixed kNN-MT if the method has a memory, and last the method."""
    settings, documents = recipes.settings, _documents(recipes)
    whole = joined(f"{len(documents)} document(s)", documents)
    steps: dict[str, LinesStep] = {"nmt": HypothesesStep(recipes.system("nmt"), whole)}
    if settings.system == "finetuned":
        rate = settings.online.lr
        steps["finetuned"] = TuningOnlineStep(recipes.upstream, recipes.search, rate, documents)
    elif settings.system != "nmt":
        for combiner in (FixedSettings(), settings.combiner):
            name = BASELINE if combiner.name == "fixed" else combiner.name
            steps[name] = MemoryOnlineStep(editor_recipe(recipes, combiner), documents)
    return steps


def score_online(recipes: Recipes, cache: Cache) -> tuple[Result, Lines]:
    documents, language = _documents(recipes), recipes.settings.data.tgt
    whole, layout = joined("the documents", documents), Layout(documents)
    lines = {name: cache.load(step) for name, step in online_steps(recipes).items()}
    result = side_by_side(
        recipes,
        cache,
        whole,
        lines,
        headline=list(lines)[-1],
        stored=recipes.stored_sources() if recipes.settings.online.from_store else (),
    )
    scores = {name: bleu([t.text for t in lines[name]], whole.targets, language) for name in lines}
    pretrained = by_group(scores["nmt"], layout.by_position)
    for name, record in result["systems"].items():
        record["buckets"] = by_group(scores[name], layout.by_length)
        if name != "nmt":
            found = by_group(scores[name], layout.by_position)
            record["gain_by_position"] = {
                group: found[group] - pretrained[group] for group in found
            }
    named = getattr(recipes.settings.data, recipes.settings.split)
    if named and not recipes.settings.downstream:
        result["downstream"] = named.stem
    return result | {"documents": layout.statistics()}, lines
