"""A split as documents: one corpus, or a folder of them."""

import sys
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.finding import READERS, corpora_in
from knnmt_exp.corpus.splits import Domain, Split
from knnmt_exp.errors import UserError
from knnmt_exp.formats import kind_of


def read_documents(domain: Domain, split: Split, cuts: Sequence[int] = ()) -> list[Corpus]:
    """Return the documents in order of name, cut into pieces of the `cuts` lengths in turn."""
    data, folder = domain.data, getattr(domain.data, split)

    def holds_text(file: Path) -> bool:
        return kind_of(file) in (*READERS, data.src.lower(), data.tgt.lower())

    if folder and folder.is_dir():
        files = filter(holds_text, folder.iterdir())
        first_files = {corpora_in(file, data.reading)[0][0] for file in files}
        if not first_files:
            raise UserError(
                f"{folder} holds no document. Each is NAME.{data.src} with NAME.{data.tgt}, "
                "or one file such as NAME.tmx."
            )
        documents = [Domain(data, file.stem, {split: file})[split] for file in sorted(first_files)]
    else:
        documents = [domain[split]]
    lengths = cycle(cuts or [sys.maxsize])
    return [piece for document in documents for piece in _pieces(document, lengths)]


def _pieces(document: Corpus, lengths: Iterator[int]) -> Iterator[Corpus]:
    filled, start, count = document.filled_lines(), 0, 0
    for length in lengths:
        count += length
        end = filled[count] if count < len(filled) else len(document)
        yield document.part(slice(start, end))
        if (start := end) == len(document):
            return
