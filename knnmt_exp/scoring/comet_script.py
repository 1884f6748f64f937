"""Runs in COMET's environment, in place of `comet-score`, whose parser fails from Python 3.12.8."""

import argparse
import importlib
import json
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser()
    for option in ("--model", "--gpus", "--to_json", "-s", "-r"):
        parser.add_argument(option)
    parser.add_argument("-t", nargs="+")
    given, _ = parser.parse_known_args()
    comet, gpus = importlib.import_module("comet"), int(given.gpus)
    is_file = given.model.endswith(".ckpt")
    model = comet.load_from_checkpoint(
        given.model if is_file else comet.download_model(given.model)
    )
    sources, references, *systems = (
        Path(file).read_text("utf-8").split("\n")[:-1] for file in (given.s, given.r, *given.t)
    )
    samples = [
        {"src": source, "mt": hypotheses[i], "ref": references[i]}
        for hypotheses in systems
        for i, source in enumerate(sources)
    ]
    model = model.half() if gpus else model
    scores = iter(model.predict(samples, gpus=gpus, num_workers=1, progress_bar=False).scores)
    by_file = {file: [{"COMET": next(scores)} for _ in sources] for file in given.t}
    Path(given.to_json).write_text(json.dumps(by_file))


if __name__ == "__main__":
    main()
