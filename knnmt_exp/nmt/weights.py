"""A checkpoint's weights: through transformers the first time, and then straight from its files."""

import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.errors import UserError
from knnmt_exp.nmt import notes
from knnmt_exp.nmt.checkpoint import Checkpoint, pretrained
from knnmt_exp.nmt.families import family_of


class Weights(NamedTuple):
    config: Mapping[str, Any]  # with transformers' defaults filled in
    banned: list[int]  # Marian bans its pad token
    fingerprint: str
    tensors: Mapping[str, Tensor]  # on the CPU, by their names in transformers' network


class Size(NamedTuple):
    parameters: int
    width: int


def load_network(checkpoint: Checkpoint, runtime: Runtime) -> Any:
    """transformers' module, in fp32 and still on the CPU."""
    fused_is_slower = not runtime.on_gpu and runtime.for_training.precision == "bf16"
    attention = "eager" if fused_is_slower else None
    family, options = checkpoint.family, {"dtype": torch.float32, "attn_implementation": attention}
    network, report = pretrained(family.loader, checkpoint, output_loading_info=True, **options)
    if report["missing_keys"] and not family.lean:  # transformers has made them up
        raise UserError(
            f"{checkpoint.name} lacks weights that a translator needs, such as "
            f"{min(report['missing_keys'])}. Choose a model that was trained to write text."
        )
    return network


def load_weights(checkpoint: Checkpoint) -> Weights:
    stored, known = _stored(checkpoint), notes.recall(["weights", checkpoint.id])
    if known and stored.keys() >= set(known["stored_as"].values()):
        tensors = {name: stored[key] for name, key in known["stored_as"].items()}
        return Weights(known["config"], known["banned"], known["fingerprint"], tensors)
    network = load_network(checkpoint, Runtime())
    bad_words = network.generation_config.bad_words_ids or []
    banned = [word[0] for word in bad_words if len(word) == 1]
    weights = Weights(network.config.to_dict(), banned, fingerprint(network), tensors_of(network))
    if stored_as := _places(weights.tensors, stored):
        facts = {name: getattr(weights, name) for name in ("config", "banned", "fingerprint")}
        notes.note(["weights", checkpoint.id], facts | {"stored_as": stored_as})
    return weights


def tensors_of(network: Any) -> dict[str, Tensor]:
    family, tensors = family_of(network.config.model_type), network.state_dict()
    return {name: tensor for name, tensor in tensors.items() if not family.is_computed(name)}


def fingerprint(network: Any) -> str:
    """A digest of the learned weights, the same wherever and however they were saved."""
    hasher = hashlib.sha256()
    for name, weight in network.named_parameters():
        if "embed_positions" not in name:  # sinusoids are recomputed on each machine
            hasher.update(weight.detach().contiguous().numpy().data)
    return hasher.hexdigest()[:24]


def _stored(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """Mapped, not read. If they are damaged, transformers will say so."""
    files = sorted(checkpoint.folder.glob("model*.safetensors"))
    try:
        return {key: tensor for file in files for key, tensor in load_file(file).items()}
    except (OSError, SafetensorError):
        return {}


def _places(tensors: Mapping[str, Tensor], stored: Mapping[str, Tensor]) -> dict[str, str] | None:
    """The key under which each tensor is stored; None unless all are. Tied ones share a key."""
    keys = {
        tensor.data_ptr(): name
        for name, tensor in tensors.items()
        if name in stored and torch.equal(tensor, stored[name].float())
    }
    if all(tensor.data_ptr() in keys for tensor in tensors.values()):
        return {name: keys[tensor.data_ptr()] for name, tensor in tensors.items()}
    return None


@cache
def size_of(checkpoint: Checkpoint) -> Size:
    """Needs the configuration alone."""
    if known := notes.recall(["size", checkpoint.id]):
        return Size(*known)
    import transformers

    config = pretrained("AutoConfig", checkpoint)
    width = getattr(config, "d_model", None) or config.get_text_config(decoder=True).hidden_size
    with torch.device("meta"):
        network = getattr(transformers, checkpoint.family.loader).from_config(config)
    size = Size(network.num_parameters(), width)
    notes.note(["size", checkpoint.id], size)
    return size
