"""A memory's additions as one safetensors file."""

import json
import re
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialised

from knnmt_exp.artifacts.files import require_format, write_bytes
from knnmt_exp.corpus.tokens import Ragged
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory.datastore import read_header
from knnmt_exp.memory.entries import Content, Header, PairTokens, absent, no_rows, origins
from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.model import Model
from knnmt_exp.nmt.tokenizer import UNKNOWN

FORMAT = 2
_COLUMN = "column."
Arrays = dict[str, np.ndarray]


def save(path: Path, header: Header, additions: Content | None) -> None:
    arrays: Arrays = {}
    if additions:
        entries = additions.in_ram()
        pairs = [
            {**pair._asdict(), "edition": edition, "added": added}
            for _, (pair, edition, added) in entries.texts
        ]
        arrays = {f"{_COLUMN}{name}": values for name, values in entries.columns.items()}
        arrays |= entries.sentences.arrays()
        arrays["pairs"] = np.frombuffer(json.dumps(pairs).encode(), np.uint8)
    record = {"format": FORMAT, **asdict(header), "checksums": _checksums(arrays)}
    write_bytes(path, serialised(arrays, {"knnmt_exp": json.dumps(record)}))


def load(path: Path, model: Model, header: Header) -> Content | None:
    """The saved additions, if they suit a store with this header."""
    try:
        with safe_open(path, "np") as file:
            record = require_format(json.loads(file.metadata()["knnmt_exp"]), FORMAT, path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        saved = read_header(record).key_space
    except (SafetensorError, KeyError, TypeError, ValueError, OSError):
        raise UserError(f"{path} is not a memory that an engine's save() wrote.") from None
    saved.require(model)
    if saved.layer != header.key_space.layer:
        raise UserError(f"{path} holds keys of {saved.layer}. Set model.key_layer={saved.layer}.")
    if saved.projection != header.key_space.projection:
        raise UserError(f"{path} was saved with another compression. Load it over the same store.")
    if record["format"] == 1:
        return _from_format_1(record, arrays, model, header)
    if record["checksums"] != _checksums(arrays):
        raise UserError(f"{path} is damaged. Use a copy of it.")
    if not arrays:
        return None
    columns = {n.removeprefix(_COLUMN): a for n, a in arrays.items() if n.startswith(_COLUMN)}
    records = json.loads(arrays["pairs"].tobytes())
    pairs = [
        Edited(edition=fields.pop("edition"), added=fields.pop("added", ""), pair=Pair(**fields))
        for fields in records
    ]
    sentences = PairTokens.read(arrays.__getitem__)
    return Content(header, sentences, pairs, len(columns["values"]), [(0, columns)])


def _checksums(arrays: Arrays) -> dict[str, int]:
    return {name: zlib.crc32(values.tobytes()) for name, values in arrays.items()}


def _from_format_1(
    record: dict[str, Any], arrays: Arrays, model: Model, header: Header
) -> Content | None:
    """It has keys, tokens, some spellings and KoK's cases. Sources and confidence stay unknown."""
    values, tokenizer = arrays["memory.values"].astype(np.int32), model.tokenizer
    if len(values) == 0:
        return None
    offsets = np.append(0, 1 + np.flatnonzero(values == tokenizer.eos))
    columns = {name: absent(name, like, len(values)) for name, like in no_rows(0).items()}
    columns |= {"keys": arrays["memory.keys"], "values": values, **origins(offsets)}
    if count := len(arrays["policy.values"]):  # the first corrections left no cases
        cases = np.column_stack([arrays["policy.keys"], arrays["policy.values"]]).astype(np.float16)
        name = f"kok_{cases.shape[1] // 2}"
        columns[name] = np.concatenate([absent(name, cases, len(values) - count), cases])
    targets = Ragged(values, offsets)

    def spelled(ids: list[int]) -> str:
        text = tokenizer.decode(ids, mark_unknown=True)
        return re.sub(rf"[\w{UNKNOWN}]+", lambda word: record["words"].get(word[0], word[0]), text)

    pairs = [Edited(Pair("", spelled(targets[i])), 1 + i) for i in range(len(targets))]
    sources = Ragged(values[:0], np.zeros_like(offsets))
    sentences = PairTokens(sources, targets, np.arange(len(pairs)))
    return Content(header, sentences, pairs, len(values), [(0, columns)])
