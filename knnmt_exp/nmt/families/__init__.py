"""The architectures with a lean step, one class and one file each, and two for all others."""

from knnmt_exp.errors import UserError
from knnmt_exp.nmt.families import fsmt, m2m100, marian, mbart, t5
from knnmt_exp.nmt.families.base import Family
from knnmt_exp.nmt.families.plain import DecoderOnly, EncoderDecoder

FAMILIES: list[type[Family]] = [t5.T5, marian.Marian, fsmt.Fsmt, m2m100.M2M100, mbart.MBart]


def family_of(model_type: str | None) -> Family:
    for family in FAMILIES:
        if family.model_type == model_type:
            return family()
    from transformers.models.auto import modeling_auto as auto  # which takes seconds

    if model_type in auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
        return EncoderDecoder()
    # BERT and Whisper have causal heads too.
    others = auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES
    if model_type in set(auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES).difference(*others):
        return DecoderOnly()
    lean = ", ".join(family.title for family in FAMILIES)
    raise UserError(
        f"The architecture {model_type!r} cannot translate here. Use {lean}, or another "
        "encoder-decoder or decoder-only text model that this version of transformers has."
    )
