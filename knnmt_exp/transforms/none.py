"""No compression."""

from typing import Any

from knnmt_exp.memory.entries import Entries
from knnmt_exp.transforms.base import Change, Transform


class Unchanged(Transform):
    name = "none"

    def apply(self, entries: Entries, /, **needs: Any) -> Change:
        return Change()
