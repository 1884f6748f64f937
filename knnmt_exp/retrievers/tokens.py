"""Plain kNN-MT's retrieval (Khandelwal et al. 2021)."""

from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Ids
from knnmt_exp.retrievers.base import Retriever, Search


class AllTokens(Retriever):
    """Every query searches all the stored tokens, whatever its source."""

    name = "tokens"

    def start(self, store: Store, model: Model, sources: Ids) -> Search:
        return lambda queries, _sentences, k: store.search(queries, k)
