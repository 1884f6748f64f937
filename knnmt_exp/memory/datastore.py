"""Entries in a folder: one `.npy` file a column, and the text in SQLite."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from knnmt_exp.artifacts.files import Folder, array_writer, read_versioned, write_json
from knnmt_exp.corpus.tokens import Ragged
from knnmt_exp.errors import UserError
from knnmt_exp.memory.entries import Content, Entries, Header, PairTokens, origins
from knnmt_exp.memory.key_space import KeySpace
from knnmt_exp.memory.scale import typical_distance
from knnmt_exp.memory.texts import Texts

FORMAT = 2
RECORD = "store.json"
TEXTS = "pairs.sqlite"


class Datastore(Folder, Entries):
    """A datastore's folder, memory-mapped or, with `in_ram`, read whole. Nothing is unpickled."""

    def __init__(self, path: Path | str, in_ram: bool = False) -> None:
        Folder.__init__(self, path, in_ram)
        if not (self.path / RECORD).is_file():
            raise UserError(f"{path} is not a datastore: it has no {RECORD}.")
        record = read_versioned(self.path / RECORD, FORMAT)
        if record["format"] == 1:  # it has no text, sources or confidence
            values, offsets = self.array("values"), self.array("offsets")
            columns = {"keys": self.array("keys"), "values": values, **origins(offsets)}
            sources = Ragged(values[:0], np.zeros_like(offsets))
            sentences = PairTokens(sources, Ragged(values, offsets), self.array("lines"))
            texts = Texts.create([])
        else:
            columns = {name: self.array(name) for name in record["columns"]}
            sentences, texts = PairTokens.read(self.array), Texts.open(self.path / TEXTS, in_ram)
        Entries.__init__(self, read_header(record), columns, sentences, texts)


def read_header(record: dict[str, Any]) -> Header:
    if record["format"] == 1:
        key_space = KeySpace(**record["owner"])
        return Header(
            replace(key_space, direction=_arrow(key_space.direction)), record.get("scale")
        )
    return Header(KeySpace(**record["key_space"]), record["scale"], record["transforms"])


def _arrow(direction: str) -> str:
    """Format 1 wrote `en-pt-BR`. Regions and scripts are not short and in lower case."""
    parts = direction.split("-")
    languages = [i for i, part in enumerate(parts) if i and part.islower() and len(part) <= 3]
    cut = languages[len(languages) // 2] if languages else len(parts) // 2
    return f"{'-'.join(parts[:cut])}>{'-'.join(parts[cut:])}"


def write_datastore(folder: Path, content: Content) -> Datastore:
    """The scale is measured unless the header has one."""
    writers = {}
    with ExitStack() as files:
        for first, block in content.blocks:
            for name, values in block.items():
                if name not in writers:
                    path, shape = folder / f"{name}.npy", (content.rows, *values.shape[1:])
                    writers[name] = files.enter_context(array_writer(path, shape, values.dtype))
                writers[name](first, values)
    for name, array in content.sentences.arrays().items():
        np.save(folder / f"{name}.npy", array)
    Texts.create(content.pairs, folder / TEXTS)
    header, written = content.header, Folder(folder)
    if header.scale is None:
        scale = typical_distance(written.array("keys"), written.array("pair"))
        header = replace(header, scale=scale)
    write_json(folder / RECORD, {"format": FORMAT, **asdict(header), "columns": list(writers)})
    return Datastore(folder)
