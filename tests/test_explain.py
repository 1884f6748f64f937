import shutil

import pytest
import torch
from playwright.sync_api import sync_playwright

from knnmt_exp import pipeline
from knnmt_exp.engine.explanation import explain
from knnmt_exp.formats.pair import Pair
from tests import memories, tiny

MARKUP = '<img src=x onerror="document.title=1"></table><script>document.title=2</script>'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def test_the_figures_are_the_models_and_a_brute_force_searchs(configure, tmp_path):
    pipeline.datastore(configure(export=str(tmp_path / "ours")))
    knn = {"k": 3, "lambda": 0.7, "temperature": 5}
    settings = configure(store=str(tmp_path / "ours"), combiner={"name": "fixed"}, knn=knn)
    translator = pipeline.translator(settings)
    source, model, part = (
        "the dog sees water",
        translator.model,
        translator.retrieval.store.shards[0].entries,
    )
    (tokens,) = explain(translator, {"": translator.retrieval}, [source])

    (ids,) = model.tokenizer.encode_sources([source])
    (target,), states = translator.generate([ids]), []
    ffn = model.network.decoder.block[-1].layer[-1].DenseReluDense
    with ffn.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0][0])):
        scores = model.network(torch.tensor([ids]), labels=torch.tensor([target])).logits[0]
    distances, rows = (
        torch.cdist(states[0], part.keys_at(slice(None))).square().topk(3, largest=False)
    )
    for i, (token, wanted) in enumerate(zip(tokens, target, strict=True)):
        of_model = float(scores[i].softmax(0)[wanted])
        of_memory = float((-distances[i] / 5).softmax(0)[part.values[rows[i]] == wanted].sum())
        view = token.views[""]
        assert (token.probability, view.probability, view.mixed) == pytest.approx(
            (of_model, of_memory, 0.3 * of_model + 0.7 * of_memory), abs=1e-3
        )
        nearest = view.neighbours[0]
        pair = Pair(*tiny.pairs(30, seed=0)[part.origin(int(rows[i, 0]))[0]])
        assert nearest.source == pair.source
        assert (nearest.before + nearest.token + nearest.after).strip(" ¶") == pair.target


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_the_page_shows_markup_as_text_and_opens_a_token_on_a_click(cli, tmp_path):
    pairs = [(f"{source} {MARKUP}", target) for source, target in tiny.pairs(12, seed=0)]
    memories.saved(tmp_path / "memory.tmx", memories.tmx(pairs))
    memories.saved(tmp_path / "in.txt", f"{pairs[0][0]}\n")
    assert cli("stage=explain", "data.train=memory.tmx", "input=in.txt", "output=why.html")[0] == 0
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (tmp_path / "why.html").as_uri())
        assert page.locator("h2").inner_text() == pairs[0][0]
        page.locator("label").nth(1).click()
        shown = page.locator("section:visible")
        assert shown.locator("b").first.inner_text() == page.locator("label").nth(1).inner_text()
        assert shown.locator("h3").all_inner_texts() == ["Original keys", "Revised keys"]
        left, right = (table.bounding_box() for table in shown.locator("table").all())
        assert left["x"] + left["width"] < right["x"]
        assert MARKUP in shown.locator("td .note").first.inner_text()
        assert page.locator("img, script").count() == 0
        assert (page.title(), requests) == ("Why this translation", [address])


def test_too_many_sentences_are_refused_before_any_work(cli, tmp_path, builds):
    memories.saved(tmp_path / "in.txt", "the dog\n" * 51)
    status, _, err = cli("stage=explain", "input=in.txt")
    assert (status, builds) == (1, {})
    assert "1 to 50 sentences" in err
