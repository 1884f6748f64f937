"""A memory in a folder that its user owns."""

import glob
import os
import re
import shutil
import sqlite3
import stat
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from knnmt_exp.artifacts.budget import Cost, require_room
from knnmt_exp.artifacts.checksums import checksums, verify
from knnmt_exp.artifacts.digest import digest
from knnmt_exp.artifacts.entry import MANIFEST
from knnmt_exp.artifacts.files import new_folder, read_json, read_versioned, write_json
from knnmt_exp.artifacts.locks import lock_folder
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import Pair, normalised
from knnmt_exp.memory.datastore import Datastore, read_header, write_datastore
from knnmt_exp.memory.entries import Content, Header
from knnmt_exp.memory.erasing import CHECKSUMS, erase
from knnmt_exp.memory.index import IndexPlan, IndexSettings, factory_in, open_index
from knnmt_exp.memory.memory import Memory
from knnmt_exp.memory.shard import Shard
from knnmt_exp.memory.store import Store, Stored

FORMAT = 2
CONTENTS = "memory.json"
MODEL = "model"  # the folder of a fine-tuned model, which the cache alone would not keep
PLAN = IndexPlan("auto")  # for a CPU, so that the folder opens anywhere
_PART = re.compile(r"part-[0-9a-f]{12}(\.tmp-[0-9a-f]{8})?")

Record = dict[str, Any]


class ExportedMemory(Memory):
    """Each shard is a folder. A change writes new ones, then replaces the list of them."""

    def __init__(
        self,
        path: Path,
        settings: IndexSettings,
        device: torch.device,
        original: Path | None = None,
    ) -> None:
        """`original` is the read-only store of which `path` is a converted copy."""
        self.path, self._settings, self._original = path, settings, original
        self._opened: dict[str, Shard] = {}
        self._reading = threading.RLock()
        super().__init__(Store(read_header(read_contents(path))), device)
        with lock_folder(path, shared=True):
            self._read()

    @property
    def version(self) -> str:
        """Changes with each addition and removal."""
        return str(self._record["checksum"])

    @property
    def can_change(self) -> bool:
        return not self._original and is_writable(self.path)

    def refresh(self) -> None:
        """Catch up with what other processes have changed, without waiting for one at work."""
        try:
            with self._reading:
                if read_contents(self.path)["checksum"] != self.version:
                    self._read()
        except UserError:  # a part was merged away or erased under our eyes
            with lock_folder(self.path, shared=True):
                self._read()

    def restore(self, additions: Content | None) -> None:
        """What is on disk stays: only `remove` deletes."""
        with self._changing():
            self._commit(self._restored(self.store, additions))

    def announce(self, pairs: Sequence[Pair]) -> None:
        """Note that these are about to be added, so that removing them can undo just that."""
        with self._changing():
            self._record["announced"] = {_mark(pairs): self.store.edition} | self._announced
            self._commit(self.store)

    def announced(self, pairs: Sequence[Pair]) -> int | None:
        """The edition before these were added together, if they were."""
        return self._announced.get(_mark(pairs))

    @property
    def _announced(self) -> dict[str, int]:
        return dict(self._record.get("announced", {}))

    def remove(self, find: Callable[[Store], Iterable[Stored]], undone: Sequence[Pair] = ()) -> int:
        """Erase the text, tokens and keys of the pairs that `find` names. Return how many."""
        with self._changing():
            store, unwanted = self.store, set(find(self.store))
            erasing: list[set[int]] = [set() for _ in store.shards]
            for each in unwanted:
                erasing[each.shard].add(each.number)
            shards = [
                replace(shard, erased=shard.erased | numbers)
                for shard, numbers in zip(store.shards, erasing, strict=True)
            ]
            store = replace(store, shards=tuple(shards))
            store = store.rehidden(each.pair.source for each in unwanted)
            self._commit(store, dict(zip(map(_name, shards), erasing, strict=True)))
            self._finish_erasing()
            if any(map(_mostly_erased, store.shards)):
                self._commit(replace(store, shards=tuple(self._compacted(store))))
            # Last, so that a command that was killed does the same when it is run again.
            if self._record.get("announced", {}).pop(_mark(undone), None) is not None:
                self._commit(self.store)
        return len(unwanted)

    def _compacted(self, store: Store) -> Iterator[Shard]:
        for shard in store.shards:
            if len(shard.erased) < len(shard.entries.sentences):
                yield self._merged(store, [shard]) if _mostly_erased(shard) else shard

    def _first_addition(self, store: Store) -> int:
        oldest = store.shards[0].entries.texts.first() if store.shards else None
        return int(oldest is not None and oldest.edition == 0)

    def _shard(self, content: Content) -> Shard:
        width = max((shard.entries.width for shard in self.store.shards), default=0)
        require_room([("the store", Cost(disk=2.4 * content.rows * width))], self.path)
        with new_part(self.path) as (draft, path):
            PLAN.write(draft, write_datastore(draft, content))
        return self._open(path.name)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        if not self.can_change:
            name = self._original or self.path
            raise UserError(f"{name} is read-only. Copy it, or allow writing to it.")
        with self._lock, lock_folder(self.path):
            self._read()  # another process may have changed it
            self._finish_erasing()
            try:
                yield
            finally:
                self._read()
                sweep(self.path, self._record)

    def _commit(self, store: Store, erasing: dict[str, set[int]] | None = None) -> None:
        parts = [
            part_record(_name(shard), shard.hidden, shard.erased, (erasing or {}).get(_name(shard)))
            for shard in store.shards
        ]
        write_contents(self.path, store.header, store.edition, parts, self._announced)
        self._read()

    def _finish_erasing(self) -> None:
        if unfinished := [part for part in self._record["parts"] if part["erasing"]]:
            for part in unfinished:
                erase(Datastore(self.path / part["name"]), part["erasing"])
                del self._opened[part["name"]]  # an index in RAM still has the keys
            self._commit(self.store)

    def _read(self) -> None:
        with self._reading, noticing_damage(self.path):
            record = read_contents(self.path)
            shards = tuple(
                replace(
                    self._open(part["name"], half_erased=bool(part["erasing"])),
                    hidden=frozenset(part["hidden"]),
                    erased=frozenset(part["erased"]),
                )
                for part in record["parts"]
            )
            self._opened = {_name(shard): shard for shard in shards}
            self._record, self.store = record, Store(read_header(record), shards, record["edition"])

    def _open(self, name: str, half_erased: bool = False) -> Shard:
        if name not in self._opened:
            folder = self.path / Path(name).name
            if not half_erased:
                verify(folder, read_json(folder / CHECKSUMS))
            entries = Datastore(folder)
            index = open_index(folder, entries, self._settings, self.device)
            self._opened[name] = Shard(entries, index, self.device)
        return self._opened[name]


def _name(shard: Shard) -> str:
    assert isinstance(shard.entries, Datastore)
    return shard.entries.path.name


def _mark(pairs: Sequence[Pair]) -> str:
    """The same however they are ordered or saved, and too short to tell anything of their text."""
    return digest(sorted({(normalised(each.source), normalised(each.target)) for each in pairs}))[
        :8
    ]


def _mostly_erased(shard: Shard) -> bool:
    return 2 * len(shard.erased) > len(shard.entries.sentences)


def export(path: Path, header: Header, entries: Datastore, index: Path, model: Path | None) -> None:
    """Copy a datastore, its index and any fine-tuned model out of the cache."""
    for killed in path.parent.glob(f"{glob.escape(path.name)}.tmp-{'[0-9a-f]' * 8}"):
        shutil.rmtree(killed)
    ignored = shutil.ignore_patterns(MANIFEST)
    with new_folder(path) as folder:
        with new_part(folder) as (draft, part):
            shutil.copytree(entries.path, draft, ignore=ignored, dirs_exist_ok=True)
            if factory_in(index) == PLAN.factory_for(len(entries), entries.width):
                shutil.copytree(index, draft, ignore=ignored, dirs_exist_ok=True)
            else:
                PLAN.write(draft, entries)
        if model:
            shutil.copytree(model, folder / MODEL, ignore=ignored)
        write_contents(folder, header, 0, [part_record(part.name)])


@contextmanager
def new_part(store: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a folder to fill, and the path that it then gets. It is as private as the store."""
    path = store / f"part-{uuid.uuid4().hex[:12]}"
    with new_folder(path) as draft:
        if (store / CONTENTS).exists():
            mode = stat.S_IMODE((store / CONTENTS).stat().st_mode)
            draft.chmod(0o700 | mode | (mode & 0o444) >> 2)
        yield draft, path
        write_json(draft / CHECKSUMS, checksums(draft))
        if (store / CONTENTS).exists():
            for file in draft.iterdir():
                file.chmod(0o600 | mode)


def part_record(
    name: str,
    hidden: Iterable[int] = (),
    erased: Iterable[int] = (),
    erasing: Iterable[int] | None = None,
) -> Record:
    """The pairs in `erasing` count as gone, and the files may still hold them."""
    numbers = {"hidden": hidden, "erased": erased, "erasing": erasing or ()}
    return {"name": name, **{kind: sorted(each) for kind, each in numbers.items()}}


def write_contents(
    folder: Path,
    header: Header,
    edition: int,
    parts: list[Record],
    announced: dict[str, int] | None = None,
) -> None:
    record = {"format": FORMAT, **asdict(header), "edition": edition, "parts": parts}
    record |= {"announced": announced} if announced else {}
    write_json(folder / CONTENTS, record | {"checksum": digest(record)})


def read_contents(path: Path) -> Record:
    if not (path / CONTENTS).is_file():
        raise UserError(f"{path} is not a store. Make one with stage=datastore export=DIR.")
    with noticing_damage(path):
        record = read_versioned(path / CONTENTS, FORMAT)
        summed = {name: value for name, value in record.items() if name != "checksum"}
        if record["format"] > 1 and digest(summed) != record["checksum"]:
            raise ValueError(f"{CONTENTS} has changed since it was written")
        read_header(record)
    return record


def sweep(path: Path, record: Record) -> None:
    """Delete the parts that were merged away, and what a killed change left."""
    listed = {part["name"] for part in record["parts"]}
    for folder in path.iterdir():
        if _PART.fullmatch(folder.name) and folder.name not in listed:
            shutil.rmtree(folder)


def is_store(path: Path) -> bool:
    return (path / CONTENTS).is_file() and any(_PART.match(each.name) for each in path.iterdir())


def is_writable(path: Path) -> bool:
    """The mode counts even for root, who could write anyway."""
    files = (path, path / CONTENTS)
    return all(os.access(file, os.W_OK) and file.stat().st_mode & 0o222 for file in files)


@contextmanager
def noticing_damage(path: Path) -> Iterator[None]:
    broken = (ValueError, LookupError, TypeError, AttributeError, EOFError, sqlite3.DatabaseError)
    try:
        yield
    except (*broken, FileNotFoundError) as error:
        raise UserError(f"{path} is damaged ({error}). Copy or export it again.") from None
