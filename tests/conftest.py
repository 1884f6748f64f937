import functools
import gc
import logging
import os
import sys
from collections import Counter

os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "OMP_NUM_THREADS": "1"}

import pytest
from hypothesis import settings as hypothesis_settings
from omegaconf import OmegaConf

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.cli.main import main
from knnmt_exp.pipeline import Settings
from knnmt_exp.results import flatten
from tests import tiny

hypothesis_settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40)
hypothesis_settings.load_profile("quick")


def pytest_collection_finish():
    """As the command line does: the imports' objects never die, so need not be looked through."""
    gc.freeze()
    gc.set_threshold(200_000)


@pytest.fixture(scope="session", autouse=True)
def notes_folder(tmp_path_factory):
    os.environ["KNNMT_NOTES_DIR"] = str(tmp_path_factory.mktemp("notes"))


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    @functools.cache
    def folder(family, seed=0):
        return tiny.write_model(tmp_path_factory.mktemp(family), family, seed)

    return folder


@pytest.fixture
def root(tmp_path):
    for seed, domain in enumerate(("it", "law", "medical")):
        tiny.write_domain(tmp_path / "data" / domain, seed)
    return tmp_path / "data"


@pytest.fixture
def small(tmp_path, root, model_folder):
    """Settings for a job of a second or so, in the command line's dotted names."""
    return {
        "model.name": str(model_folder("t5")),
        "data.root": str(root),
        "downstream": "it",
        "cache_dir": str(tmp_path / "cache"),
        "runtime.device": "cpu",
        "runtime.precision": "fp32",
        "search.beam": 2,
        "search.max_length_ratio": 1,
        "finetune.epochs": 1,
        "finetune.batch_tokens": 256,
        "reviser.hidden": 16,
        "reviser.epochs": 1,
        "reviser.amount": 1,
    }


@pytest.fixture
def configure(small):
    def settings(**changes):
        config = OmegaConf.create()
        changes, own = flatten(changes), "reviser._target_" in flatten(changes)
        kept = {name: v for name, v in small.items() if not (own and name.startswith("reviser"))}
        for name, value in (kept | changes).items():
            OmegaConf.update(config, name, value)
        return Settings.from_dict(OmegaConf.to_container(config))

    return settings


@pytest.fixture
def arguments(small):
    def listed(*overrides):
        defaults = small | {"wandb.mode": "disabled"}
        given = {override.partition("=")[0] for override in overrides}
        flags = [override for override in overrides if override.startswith("-")]
        kept = [f"{name}={value}" for name, value in defaults.items() if name not in given]
        return [*flags, *kept, *(override for override in overrides if override not in flags)]

    return listed


@pytest.fixture
def cli(arguments, tmp_path, monkeypatch, capsys):
    """Run the command line in this process. Returns its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    handlers = logging.root.handlers[:]

    def run(*overrides):
        monkeypatch.setattr(sys, "argv", ["knnmt_exp", *arguments(*overrides)])
        capsys.readouterr()
        try:
            main()
            status = 0
        except SystemExit as stop:
            status = stop.code
        logging.root.handlers[:] = handlers
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def builds(monkeypatch):
    """Counts the artefacts that are built, by kind."""
    counts, build = Counter(), Cache._build

    def counted(cache, step):
        counts[step.kind] += 1
        build(cache, step)

    monkeypatch.setattr(Cache, "_build", counted)
    return counts
