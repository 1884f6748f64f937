"""The interface of a retriever."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

from torch import Tensor

from knnmt_exp.memory.neighbours import Neighbours
from knnmt_exp.memory.store import Store
from knnmt_exp.method import Method
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Ids

# From [rows, width] queries, the [rows] number of each one's source, and k.
Search = Callable[[Tensor, Tensor, int], Neighbours]


class Retriever(Method):
    package = "knnmt_exp.retrievers"

    needs_keys: ClassVar[bool] = True  # if not, its store may be pairs and tokens with no rows

    def can_search(self, store: Store) -> bool:
        """If not, the model translates alone."""
        return len(store) > 0

    @abstractmethod
    def start(self, store: Store, model: Model, sources: Ids) -> Search:
        """See a batch's sources, and return what searches at each step of their translation."""
