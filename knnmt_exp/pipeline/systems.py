"""The systems that can be compared: each is a choice of weights and of store."""

from typing import Literal, NamedTuple

System = Literal["nmt", "finetuned", "knn", "knn_finetuned", "revised"]


class Design(NamedTuple):
    finetuned: bool = False
    retrieves: bool = False
    transforms: tuple[str, ...] = ()  # the settings that name them, in order


SYSTEMS: dict[System, Design] = {
    "nmt": Design(),
    "finetuned": Design(finetuned=True),
    "knn": Design(retrieves=True, transforms=("compression",)),
    "knn_finetuned": Design(finetuned=True, retrieves=True, transforms=("compression",)),
    "revised": Design(retrieves=True, transforms=("reviser", "compression")),
}
WITH_RETRIEVAL = tuple(name for name, design in SYSTEMS.items() if design.retrieves)
