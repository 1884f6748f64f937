"""Overwriting some pairs of a datastore in place, in time that does not grow with it."""

from collections.abc import Sequence

import numpy as np

from knnmt_exp.artifacts.checksums import checksum, overwrite, updated
from knnmt_exp.artifacts.files import read_json, write_json
from knnmt_exp.memory.datastore import TEXTS, Datastore
from knnmt_exp.memory.entries import spans
from knnmt_exp.memory.index import erasure_in_index
from knnmt_exp.memory.texts import erase_texts

CHECKSUMS = "checksums.json"
_ORIGIN = ("pair", "position")  # they say nothing of the text, and keep the rows in order


def erase(datastore: Datastore, pairs: Sequence[int]) -> None:
    """Their text, tokens, keys and codes. Doing it again after a kill finishes it."""
    folder, rows, sentences = datastore.path, datastore.rows_of(pairs), datastore.sentences
    changes: dict[str, tuple[np.ndarray, np.ndarray | int]] = {
        name: (rows, -1 if name == "values" else 0)
        for name in datastore.columns
        if name not in _ORIGIN
    }
    for name, side in (("sources", sentences.sources), ("targets", sentences.targets)):
        changes[name] = spans(side.offsets[pairs], side.offsets[np.add(pairs, 1)]), 0
    known = read_json(folder / CHECKSUMS)
    for name, change in (changes | erasure_in_index(folder, rows)).items():
        file = folder / f"{name}.npy"
        known[file.name] = updated(file, known[file.name], overwrite(file, *change))
    erase_texts(folder / TEXTS, pairs)
    write_json(folder / CHECKSUMS, known | {TEXTS: checksum(folder / TEXTS)})
