"""A split as documents: one pair of files, or a folder of pairs."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.splits import Domain, Split
from knnmt_exp.errors import UserError


def read_documents(domain: Domain, split: Split, cuts: Sequence[int] = ()) -> list[Corpus]:
    """In order of name, each cut into consecutive pieces of the `cuts` lengths in turn."""
    data, folder = domain.data, getattr(domain.data, split)
    if folder and folder.is_dir():
        sides = (f".{data.src}", f".{data.tgt}")
        stems = sorted({file.with_suffix("") for file in folder.iterdir() if file.suffix in sides})
        if not stems:
            raise UserError(
                f"{folder} holds no document. Each is NAME{sides[0]} with NAME{sides[1]}."
            )
        documents = [Domain(data, stem.name, {split: stem})[split] for stem in stems]
    else:
        documents = [domain[split]]
    return [piece for document in documents for piece in _pieces(document, cuts)]


def _pieces(document: Corpus, cuts: Sequence[int]) -> Iterator[Corpus]:
    filled, start, count = document.filled_lines(), 0, 0
    for length in cycle(cuts or [len(filled)]):
        count += length
        end = filled[count] if count < len(filled) else len(document)
        yield Corpus.of(document.name, document.sources[start:end], document.targets[start:end])
        if (start := end) == len(document):
            return


def joined(name: str, documents: Sequence[Corpus]) -> Corpus:
    sources = [line for document in documents for line in document.sources]
    return Corpus.of(name, sources, [line for document in documents for line in document.targets])
