"""Naming a model by its content, without loading it."""

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.digest import digest, file_digest
from knnmt_exp.artifacts.files import read_json
from knnmt_exp.errors import UserError
from knnmt_exp.nmt.families import family_of
from knnmt_exp.nmt.families.base import Family
from knnmt_exp.nmt.session import KeyLayer
from knnmt_exp.schema import settings

_MODEL_FILES = (".json", ".safetensors", ".bin", ".model", ".spm", ".txt", ".jinja")
_VOCABULARIES = ("tokenizer.json", "*.model", "*.spm", "vocab*.json")


@settings
class ModelSettings:
    name: str = "google-t5/t5-small"
    revision: str | None = None
    key_layer: KeyLayer = "ffn_input"
    prefix: str | None = None


@dataclass(frozen=True)
class Checkpoint:
    """A hub model at one commit, or a folder with one content. `id` is that commit or digest."""

    id: str
    name: str = field(compare=False)
    location: str = field(compare=False)
    revision: str | None = field(default=None, compare=False)

    @property
    def folder(self) -> Path:
        """Where its files lie, or those that have been downloaded so far."""
        if self.revision is None:
            return Path(self.location)
        return _hub_config(self.location, self.revision).parent

    @property
    def family(self) -> Family:
        return family_of(read_json(self.folder / "config.json").get("model_type"))


def find_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """Resolve a hub id or a folder, refusing an architecture that is not supported."""
    folder = Path(name).expanduser()
    local = folder.is_dir()
    config = folder / "config.json" if local else _hub_config(name, revision)
    if not config.is_file():
        raise UserError(f"{folder} has no config.json. Name a folder that save_pretrained wrote.")
    try:
        family_of(read_json(config).get("model_type"))
    except ValueError as error:
        raise UserError(f"{config} is not valid JSON ({error}). Save the model again.") from None
    if not local:
        commit = config.parent.name
        return Checkpoint(commit, name, name, commit)
    files = (file for file in folder.iterdir() if file.suffix in _MODEL_FILES)
    return Checkpoint(digest({file.name: file_digest(file) for file in files}), name, str(folder))


@cache
def _hub_config(name: str, revision: str | None) -> Path:
    """A model that is already in the hub's cache is taken from there, with no request."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

    try:
        cached = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(name, "config.json", revision=revision))
    except (EntryNotFoundError, HfHubHTTPError, HFValidationError):
        raise UserError(
            f"model.name={name} is not a folder, and the Hugging Face hub did not serve it. "
            "Check the name and your connection, or download the model and name its folder."
        ) from None


def pretrained(loader: str, checkpoint: Checkpoint, **options: Any) -> Any:
    """`from_pretrained` of this class of transformers. It asks the hub only for what is missing."""
    import transformers  # which takes seconds
    from safetensors import SafetensorError

    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    load = partial(getattr(transformers, loader).from_pretrained, **options)
    failures = OSError, ValueError, TypeError, SafetensorError
    # With none of its files at hand, transformers would make up an empty tokenizer.
    if checkpoint.revision and any(any(checkpoint.folder.glob(name)) for name in _VOCABULARIES):
        with suppress(*failures):
            return load(str(checkpoint.folder))  # `local_files_only` would not stop every request
    try:
        return load(checkpoint.location, revision=checkpoint.revision)
    except failures as error:
        raise UserError(f"The model {checkpoint.name} could not be loaded: {error}") from error
