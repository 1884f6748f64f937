"""The supported architectures, and where each keeps the modules that kNN-MT needs."""

from dataclasses import dataclass
from typing import Any

from knnmt_exp.errors import UserError


@dataclass(frozen=True)
class Family:
    title: str
    stacks: str = "model"  # the module that holds the encoder and the decoder
    head: str = "lm_head"
    pre_norm: bool = False
    scales_embeddings_itself: bool = False
    time_first: bool = False  # the decoder's layers see [time, batch, width]
    learning_rate: float = 5e-5


FAMILIES = {
    "t5": Family("T5", stacks="", pre_norm=True, learning_rate=5e-4),
    "marian": Family("Marian"),
    "fsmt": Family("FSMT", head="model.decoder.output_projection", time_first=True),
    "m2m_100": Family("M2M100 and NLLB", pre_norm=True, scales_embeddings_itself=True),
    "mbart": Family("mBART", pre_norm=True, scales_embeddings_itself=True),
}


def family_of(model_type: str | None) -> Family:
    if model_type not in FAMILIES:
        supported = ", ".join(family.title for family in FAMILIES.values())
        raise UserError(
            f"The architecture {model_type!r} is not supported. Use one of: {supported}."
        )
    return FAMILIES[model_type]


class Parts:
    """The same view of any supported network."""

    def __init__(self, network: Any) -> None:
        self.is_t5 = network.config.model_type == "t5"
        self.family = family_of(network.config.model_type)
        stacks = network.get_submodule(self.family.stacks)
        self.encoder, self.decoder = stacks.encoder, stacks.decoder
        self.embedding = self.decoder.embed_tokens
        self.head = network.get_submodule(self.family.head)
        self.last_ffn = (
            self.decoder.block[-1].layer[-1].DenseReluDense
            if self.is_t5
            else self.decoder.layers[-1].fc1
        )
        bias = getattr(network, "final_logits_bias", None)
        self.logits_bias = None if bias is None else bias.flatten()


def learned_parameters(network: Any) -> list[Any]:
    """Freeze the sinusoids, which a saved model would get afresh, and return the rest."""
    for name, parameter in network.named_parameters():
        if "embed_positions" in name and network.config.model_type != "mbart":
            parameter.requires_grad_(False)
    return [parameter for parameter in network.parameters() if parameter.requires_grad]
