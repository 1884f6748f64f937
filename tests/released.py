"""Run with the first release's code: write all that it stores, and what that translates to."""

import json
import sys
from pathlib import Path

from knnmt_exp import pipeline

folder, job = Path(sys.argv[1]), json.load(sys.stdin)


def settings(**changes):
    return pipeline.Settings.from_dict(job["settings"] | changes)


def translations(store):
    translator = pipeline.translator(settings(store=folder / store, **job["fixed"]))
    return [line.text for line in translator.translate(job["sources"])]


pipeline.datastore(settings(export=folder / "added"))
for additions in sorted(folder.glob("*.tsv")):
    pipeline.run("add", settings(store=folder / "added", input=additions))
pipeline.revise(settings(export=folder / "revised"))
pipeline.finetune(settings())
pipeline.compare(settings(systems=["nmt", "knn"], output_dir=folder / "runs" / "first"))
seen = {store: translations(store) for store in ("added", "revised")}
for name in ("fixed", "kok"):
    editor = pipeline.post_editor(settings(**job["fixed"] | {"combiner": {"name": name}}))
    for pair in job["edits"]:
        editor.accept(*pair)
    editor.save(folder / f"{name}.safetensors")
    seen[name] = [editor.translate(source) for source in job["sources"]]
seen["datastore"] = str(pipeline.datastore(settings()).path)
(folder / "seen.json").write_text(json.dumps(seen))
