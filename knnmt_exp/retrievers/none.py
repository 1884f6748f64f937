"""No neighbours, so that the store serves only for examples in the prompt."""

from knnmt_exp.memory.store import Store
from knnmt_exp.retrievers.tokens import AllTokens


class NoNeighbours(AllTokens):
    name = "none"
    needs_keys = False

    def can_search(self, store: Store) -> bool:
        return False
