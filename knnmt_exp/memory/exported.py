"""A memory in a folder that its user owns."""

import logging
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
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import torch

from knnmt_exp.artifacts.budget import Cost, available_ram, require_room
from knnmt_exp.artifacts.checksums import checksums, verify
from knnmt_exp.artifacts.digest import digest
from knnmt_exp.artifacts.drafts import DRAFT_NAME, discard
from knnmt_exp.artifacts.entry import MANIFEST
from knnmt_exp.artifacts.files import file_sizes, new_folder, read_json, read_versioned, write_json
from knnmt_exp.artifacts.locks import lock_folder
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import normalised
from knnmt_exp.memory.datastore import RECORD, Datastore, read_header, write_datastore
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
MAX_IN_RAM = 2e9  # bytes
_PART = re.compile(r"part-[0-9a-f]{12}")
# What the list of parts also records. Imports and removals go by their input's `input_key`.
_IMPORTS = "announced"  # the edition before each import, so that it can be undone
_REMOVALS = "removing"  # those that have begun, and have not yet been reported
_LEGACY_TIME = "legacy_time"
log = logging.getLogger(__name__)

Record = dict[str, Any]


class Removal(NamedTuple):
    """What a removal has to report, even if it is killed and run again."""

    pairs: int
    copies: list[str]  # the places outside the store's parts that may still hold them


class _OpenPart(NamedTuple):
    shard: Shard
    overwritten: frozenset[int]  # the pairs that its files lacked when they were read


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
        self._opened: dict[str, _OpenPart] = {}
        self._reading, self._in_ram_wanted = threading.RLock(), False
        self._record = read_contents(path)
        self._contents_read: bytes | None = None
        super().__init__(Store(read_header(self._record)), device)
        self.refresh()

    @property
    def version(self) -> str:
        """Changes with each addition and removal."""
        return str(self._record["checksum"])

    @property
    def can_change(self) -> bool:
        return not self._original and is_writable(self.path)

    def require_writable(self) -> None:
        """Raise a UserError unless the store is there and can be changed."""
        _require_store(self.path)
        if not self.can_change:
            name = self._original or self.path
            raise UserError(f"{name} is read-only. Copy it, or allow writing to it.")

    def refresh(self) -> None:
        """Catch up with other processes' changes, or with a folder that was restored or swapped.

        It waits for a process at work only if that has just merged or overwritten a part.
        """
        try:
            if _contents_bytes(self.path) != self._contents_read:
                self._read()
        except UserError:
            with lock_folder(self.path, shared=True):
                self._read()

    def hold_in_ram(self) -> bool:
        """Read the parts whole from now on if there is room, and return whether there is.

        Copying over a memory-mapped file kills the process that reads it.
        """
        with self._reading:
            parts = (self.path / name for name in self._opened)
            size = sum(sum(file_sizes(part).values()) for part in parts)
            if not self._in_ram_wanted and size <= min(MAX_IN_RAM, available_ram() / 4):
                self._in_ram_wanted, self._opened, self._contents_read = True, {}, None
        self.refresh()
        return self._in_ram_wanted

    def restore(self, additions: Content | None) -> None:
        """Add these, with their times. What is on disk stays: only `remove` deletes."""
        with self._changing():
            self._commit(self._restored(self.store, additions))

    def record_import(self, key: str) -> None:
        """Note that an input is about to be added, so that removing it can undo just that."""
        with self._changing():
            if key not in (imports := self._record.get(_IMPORTS, {})):
                self._commit(self.store, notes={_IMPORTS: imports | {key: self.store.edition}})

    def edition_before_import(self, key: str) -> int | None:
        """Return the edition before an input was first added, or None if it never was."""
        return self._record.get(_IMPORTS, {}).get(key)

    def remove(
        self,
        find: Callable[[Store], Iterable[Stored]],
        key: str | None = None,
        copies: Sequence[str] = (),
    ) -> int:
        """Erase the text, tokens and keys of the pairs that `find` names. Return how many.

        With a `key`, the store keeps that number and `copies` until `forget_input`.
        """
        with self._changing():
            if unwanted := set(find(self.store)):
                removals = dict(self._record.get(_REMOVALS, {}))
                if key:
                    earlier = self.removal(key)
                    all_copies = list(dict.fromkeys([*earlier.copies, *copies]))
                    removals[key] = Removal(earlier.pairs + len(unwanted), all_copies)
                self._mark_erased(unwanted, {_REMOVALS: removals})
                self._finish_erasing()
            if any(map(_mostly_erased, self.store.shards)):
                self._compact()
        return len(unwanted)

    def removal(self, key: str) -> Removal:
        """Return what has been removed for an input since it was last forgotten."""
        return Removal(*self._record.get(_REMOVALS, {}).get(key, (0, [])))

    def forget_input(self, key: str) -> None:
        """Drop the records of an input's import and removal, once that has been reported."""
        with self._changing():
            notes = {
                name: {other: note for other, note in self._record[name].items() if other != key}
                for name in (_IMPORTS, _REMOVALS)
                if key in self._record.get(name, {})
            }
            if notes:
                self._commit(self.store, notes=notes)

    def _mark_erased(self, unwanted: set[Stored], notes: Record) -> None:
        store = self.store
        erasing: list[set[int]] = [set() for _ in store.shards]
        for stored in unwanted:
            erasing[stored.shard].add(stored.number)
        shards = tuple(
            replace(shard, erased=shard.erased | numbers)
            for shard, numbers in zip(store.shards, erasing, strict=True)
        )
        store = replace(store, shards=shards)
        store = store.without_superseded(stored.pair.source for stored in unwanted)
        self._commit(store, dict(zip(map(_name, shards), erasing, strict=True)), notes)

    def _compact(self) -> None:
        """Rewrite the parts that are mostly erased. That only saves room, so it may fail."""
        try:
            shards = tuple(self._compacted(self.store))
        except (OSError, UserError):
            log.warning("The pairs are erased, but there is no room to make the store smaller.")
        else:
            self._commit(replace(self.store, shards=shards))

    def _compacted(self, store: Store) -> Iterator[Shard]:
        for shard in store.shards:
            if len(shard.erased) < len(shard.entries.sentences):
                yield self._merged(store, [shard]) if _mostly_erased(shard) else shard

    def _first_addition(self, store: Store) -> int:
        return 1 if store.shards and not store.shards[0].holds_additions else 0

    def _shard(self, content: Content) -> Shard:
        width = max((shard.entries.width for shard in self.store.shards), default=0)
        require_room([("the store", Cost(disk=2.4 * content.rows * width))], self.path)
        with new_part(self.path) as (draft, path):
            PLAN.write(draft, write_datastore(draft, content))
        return self._open(path.name)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.require_writable()
        with self._lock, lock_folder(self.path):
            self._read()  # another process may have changed it
            self._finish_erasing()
            try:
                yield
            finally:
                self._read()
                sweep(self.path, self._record)

    def _commit(
        self, store: Store, erasing: dict[str, set[int]] | None = None, notes: Record | None = None
    ) -> None:
        parts = [
            part_record(_name(shard), shard.hidden, shard.erased, (erasing or {}).get(_name(shard)))
            for shard in store.shards
        ]
        kept = {name: self._record.get(name) for name in (_IMPORTS, _REMOVALS)}
        kept[_LEGACY_TIME] = store.legacy_time.isoformat()
        write_contents(self.path, store.header, store.edition, parts, kept | (notes or {}))
        self._read()

    def _finish_erasing(self) -> None:
        if unfinished := [part for part in self._record["parts"] if part["erasing"]]:
            for part in unfinished:
                erase(Datastore(self.path / part["name"]), part["erasing"])
            self._commit(self.store)

    def _read(self) -> None:
        with self._reading, noticing_damage(self.path):
            contents, record = _contents_bytes(self.path), read_contents(self.path)
            shards = []
            for part in record["parts"]:
                hidden, erased = frozenset(part["hidden"]), frozenset(part["erased"])
                shard = self._open(part["name"], erased, frozenset(part["erasing"]))
                shards.append(replace(shard, hidden=hidden, erased=erased))
            self._opened = {name: self._opened[name] for name in map(_name, shards)}
            legacy_time = _legacy_time(self.path, record)
            self.store = Store(read_header(record), tuple(shards), record["edition"], legacy_time)
            self._record, self._contents_read = record, contents

    def _open(
        self, name: str, erased: frozenset[int] = frozenset(), erasing: frozenset[int] = frozenset()
    ) -> Shard:
        """Return a part's shard. It is read again after an erasure, or once one is undone."""
        overwritten = erased - erasing
        if name not in self._opened or self._opened[name].overwritten != overwritten:
            folder = self.path / Path(name).name
            if not erasing:
                verify(folder, read_json(folder / CHECKSUMS))
            entries = Datastore(folder, self._in_ram_wanted)
            index = open_index(folder, entries, self._settings, self.device)
            self._opened[name] = _OpenPart(Shard(entries, index, self.device), overwritten)
        return self._opened[name].shard


def input_key(entries: Iterable[Sequence[str]]) -> str:
    """Return a name for an input's pairs or lines, however they are ordered or saved.

    It is too short to tell anything of their text.
    """
    return digest(sorted({tuple(map(normalised, entry)) for entry in entries}))[:8]


def _name(shard: Shard) -> str:
    assert isinstance(shard.entries, Datastore)
    return shard.entries.path.name


def _legacy_time(path: Path, record: Record) -> datetime:
    """Return when an earlier release last wrote a part, which none of its additions came after."""
    if _LEGACY_TIME in record:
        return datetime.fromisoformat(record[_LEGACY_TIME])
    parts = (read_json(path / part["name"] / CHECKSUMS) for part in record["parts"])
    return datetime.fromtimestamp(max((part[RECORD]["modified"] for part in parts), default=0), UTC)


def _mostly_erased(shard: Shard) -> bool:
    return 2 * len(shard.erased) > len(shard.entries.sentences)


def export(path: Path, header: Header, entries: Datastore, index: Path, model: Path | None) -> None:
    """Copy a datastore, its index and any fine-tuned model out of the cache."""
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
    notes: Record | None = None,
) -> None:
    """Replace the list of parts, which commits a change."""
    record = {"format": FORMAT, **asdict(header), "edition": edition, "parts": parts}
    record |= {name: note for name, note in (notes or {}).items() if note}
    write_json(folder / CONTENTS, record | {"checksum": digest(record)})


def _require_store(path: Path) -> None:
    if not (path / CONTENTS).is_file():
        raise UserError(f"{path} is not a store. Make one with stage=datastore export=DIR.")


def _contents_bytes(path: Path) -> bytes:
    _require_store(path)
    return (path / CONTENTS).read_bytes()


def read_contents(path: Path) -> Record:
    """Return the checked list of a store's parts, with its header."""
    _require_store(path)
    with noticing_damage(path):
        record = read_versioned(path / CONTENTS, FORMAT)
        summed = {name: value for name, value in record.items() if name != "checksum"}
        if record["format"] > 1 and digest(summed) != record["checksum"]:
            raise ValueError(f"{CONTENTS} has changed since it was written")
        read_header(record)
    return record


def sweep(path: Path, record: Record) -> None:
    """Delete the parts that were merged away, and what a killed change left. It needs the lock."""
    listed = {part["name"] for part in record["parts"]}
    for child in [*path.iterdir(), *path.glob(f"part-*/{CHECKSUMS}.tmp-*")]:
        draft = DRAFT_NAME.fullmatch(child.name)
        if draft and (draft["target"] in (CONTENTS, CHECKSUMS) or _PART.fullmatch(draft["target"])):
            discard(child)
        elif _PART.fullmatch(child.name) and child.name not in listed:
            shutil.rmtree(child)


def is_store(path: Path) -> bool:
    return (path / CONTENTS).is_file() and any(_PART.match(child.name) for child in path.iterdir())


def is_writable(path: Path) -> bool:
    """The mode counts even for root, who could write anyway."""
    files = (path, path / CONTENTS)
    return all(os.access(file, os.W_OK) and file.stat().st_mode & 0o222 for file in files)


@contextmanager
def noticing_damage(path: Path) -> Iterator[None]:
    """Turn whatever reading a damaged file may raise into a message."""
    from_values = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
    from_files = (EOFError, RecursionError, sqlite3.DatabaseError, FileNotFoundError)
    try:
        yield
    except (*from_values, *from_files) as error:
        raise UserError(
            f"{path} is damaged ({error}). Move it aside, then move a copy of your backup to its "
            "place, or export it again."
        ) from None
