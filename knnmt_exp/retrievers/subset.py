"""Subset kNN-MT (Deguchi et al. 2023), with BM25 to find the nearest sources."""

from typing import Annotated

from pydantic import Field

from knnmt_exp.memory.fuzzy import fuzzy_matches
from knnmt_exp.memory.store import Store
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.session import Ids
from knnmt_exp.retrievers.base import Retriever, Search
from knnmt_exp.retrievers.within import Within


class Subset(Retriever):
    """Each sentence searches only the stored rows of its nearest `pairs`."""

    pairs: Annotated[int, Field(ge=1, le=512)] = 32

    def start(self, store: Store, model: Model, sources: Ids) -> Search:
        frame = model.tokenizer.frame
        return Within(store, fuzzy_matches(store, sources, self.pairs, frame, self.pairs))
