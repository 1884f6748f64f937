"""Write a page that shows why each token was chosen."""

from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.step import Step, parents
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.engine import explanation
from knnmt_exp.errors import UserError
from knnmt_exp.formats import write_output
from knnmt_exp.pipeline.files import Writing, Written, input_document
from knnmt_exp.pipeline.systems import System

# What the page shows for each system. The first wrote the translation.
VIEWS: dict[System, dict[System, str]] = {
    "knn": {"knn": "Original keys", "revised": "Revised keys"},
    "revised": {"revised": "Revised keys", "knn": "Original keys"},
    "knn_finetuned": {"knn_finetuned": "The fine-tuned model's keys"},
}


class Explain(Writing):
    """Writes an HTML page with each token's probabilities and stored neighbours."""

    @property
    def _views(self) -> dict[System, str]:
        system, store = self.recipes.chosen, self.settings.store
        if system not in VIEWS:
            raise UserError(f"system={system} has no memory. Use {', '.join(VIEWS)}.")
        return {system: f"Store {store}"} if store else VIEWS[system]

    def steps(self) -> list[Step[Any]]:
        return [step for system in self._views for step in parents(self.recipes.system(system))]

    def run(self, cache: Cache) -> Written:
        recipes, settings = self.recipes, self.settings
        output = settings.output or (settings.output_dir or Path()) / "explanation.html"
        self.writable(output, [settings.input])
        segments = input_document(recipes, settings.input).segments
        sources = [text for segment in segments if (text := segment.text.strip())]
        if not 0 < len(sources) <= explanation.MAX_SENTENCES:
            raise UserError(
                f"stage=explain takes 1 to {explanation.MAX_SENTENCES} sentences, and got "
                f"{len(sources)}. Put the ones that matter in a file, and name it in input=."
            )
        self.warn_of_demo_memory()
        cache.prepare(*self.steps())
        views = {title: recipes.retrieval(name).load(cache) for name, title in self._views.items()}
        model = recipes.model(recipes.chosen)
        translator = Translator(model.load(cache), recipes.search, next(iter(views.values())))
        explained = explanation.explain(translator, views, sources)
        caption = (
            f"Translated by {model.name} with system={recipes.chosen} "
            f"and combiner={settings.combiner.name}."
        )
        write_output(output, explanation.page(sources, explained, caption).encode())
        return {"segments": {"explained": len(sources)}, "output": str(output)}
