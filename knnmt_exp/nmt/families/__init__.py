"""The supported architectures: one class and one file each."""

from knnmt_exp.errors import UserError
from knnmt_exp.nmt.families import fsmt, m2m100, marian, mbart, t5
from knnmt_exp.nmt.families.base import Family

FAMILIES: list[type[Family]] = [t5.T5, marian.Marian, fsmt.Fsmt, m2m100.M2M100, mbart.MBart]


def family_of(model_type: str | None) -> Family:
    for family in FAMILIES:
        if family.model_type == model_type:
            return family()
    supported = ", ".join(family.title for family in FAMILIES)
    raise UserError(f"The architecture {model_type!r} is not supported. Use one of: {supported}.")
