"""Bringing an exported store of format 1 up to date."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from knnmt_exp.artifacts.budget import Cost, require_room
from knnmt_exp.artifacts.locks import lock_folder
from knnmt_exp.compute.runtime import CPU
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.formats.pair import Pair
from knnmt_exp.memory import exported
from knnmt_exp.memory.datastore import Datastore, read_header, write_datastore
from knnmt_exp.memory.encoding import encode
from knnmt_exp.memory.entries import Columns, Entries, Header
from knnmt_exp.memory.index import IndexSettings, open_index
from knnmt_exp.memory.key_space import KeySpace
from knnmt_exp.memory.shard import Shard
from knnmt_exp.memory.store import Store
from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.model import Model

# Rounding moves a key by less than this share of the scale, and a reviser by more.
MOVED = 0.005
SAMPLED_PAIRS = 32
log = logging.getLogger(__name__)


def migrate(path: Path, model: Model, target: Path) -> None:
    """Write format 2 to `target`, which may be `path`. A kill leaves either format, whole.

    The keys stay as they are. The model reads every pair again, for the new columns.
    """
    with lock_folder(path, shared=target != path):
        record = exported.read_contents(path)
        if record["format"] == exported.FORMAT:  # another job was quicker
            return
        header = read_header(record)
        header.key_space.require(model)
        log.info("Converting %s to format %d, once", path, exported.FORMAT)
        with exported.noticing_damage(path):
            old = [_read_part(path / Path(name).name) for name in record["parts"]]
        require_room([("the store", Cost(disk=1.3 * sum(e.keys.nbytes for e, _ in old)))], target)
        converted = [_convert(path, *part, header, model, target) for part in old]
        key_space = KeySpace.of(model, header.key_space.layer)
        if any(moved for _, moved in converted):  # or its prefix was another, which stays unknown
            header = replace(header, transforms={"reviser": "unknown"})
            key_space = replace(key_space, prefix=None, prefix_was_set=False)
        header = replace(header, key_space=key_space)
        added = [each for _, pairs in old for each in pairs if each.edition]
        store = Store(header, tuple(_shard(folder) for folder, _ in converted))
        shards = store.without_superseded(edited.pair.source for edited in added).shards
        parts = [
            exported.part_record(folder.name, shard.hidden)
            for (folder, _), shard in zip(converted, shards, strict=True)
        ]
        edition = max((each.edition for each in added), default=0)
        exported.write_contents(target, header, edition, parts)
        exported.sweep(target, exported.read_contents(target))


def _read_part(folder: Path) -> tuple[Datastore, list[Edited]]:
    with (folder / "pairs.jsonl").open("rb") as lines:
        records = map(json.loads, lines)
        pairs = [Edited(Pair(each["source"], each["target"]), each["edition"]) for each in records]
    return Datastore(folder), pairs


def _convert(
    path: Path, old: Datastore, pairs: list[Edited], header: Header, model: Model, target: Path
) -> tuple[Path, bool]:
    """The new part, and whether its keys are other than the model's own."""
    content = encode(model, header, Corpus.of_pairs(str(path), [each.pair for each in pairs]))
    with exported.noticing_damage(path):
        if not np.array_equal(content.sentences.targets.ids, old.values):
            raise ValueError("its tokens do not fit its text, or model.prefix is not the store's")
        if old.keys.shape != (content.rows, model.width):
            raise ValueError("its keys do not fit its text")

    def blocks() -> Iterator[tuple[int, Columns]]:
        for first, block in content.blocks:
            if "keys" in block:
                block = {**block, "keys": old.keys[first : first + len(block["keys"])]}
            yield first, block

    with exported.new_part(target) as (draft, folder):
        entries = write_datastore(draft, replace(content, pairs=pairs, blocks=blocks()))
        exported.PLAN.write(draft, entries)
    return folder, bool(content.rows) and _moved(entries, model)


def _moved(entries: Entries, model: Model) -> bool:
    """Judged in fp32, since 8 bits move a key almost as far as the limit."""
    exact = Model(model.checkpoint, model.direction, replace(model.runtime, precision="fp32"))
    sentences, header = entries.sentences, entries.header
    filled = np.flatnonzero(sentences.targets.lengths)
    pairs = filled[:: -(-len(filled) // SAMPLED_PAIRS)].tolist()
    sides = [[side[i] for i in pairs] for side in (sentences.sources, sentences.targets)]
    shifts = [
        (entries.keys_at(entries.rows_of([pairs[i]])) - forced.keys).square().sum(1).numpy()
        for i, forced in exact.force(sides[0], sides[1], header.key_space.layer)
    ]
    return bool(np.median(np.concatenate(shifts)) > MOVED * (header.scale or 1))


def _shard(folder: Path) -> Shard:
    entries = Datastore(folder)
    return Shard(entries, open_index(folder, entries, IndexSettings(), CPU), CPU)
