"""A datastore that its user owns: it holds its text, and pairs can be added and removed."""

import glob
import logging
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from knnmt_exp.artifacts.entry import MANIFEST
from knnmt_exp.artifacts.files import new_folder, read_json, read_versioned, write_json
from knnmt_exp.artifacts.locks import lock_folder
from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.tokens import Tokens, write_tokens
from knnmt_exp.decoding.translator import owner_of
from knnmt_exp.errors import UserError
from knnmt_exp.formats.pair import normalised
from knnmt_exp.localisation.part import PREFIX, Pair, Part, new_part, write_selection
from knnmt_exp.memory.datastore import Datastore, Owner, Rows, write_datastore
from knnmt_exp.memory.index import IndexPlan, IndexSettings, open_retriever
from knnmt_exp.memory.joint import JointRetriever
from knnmt_exp.nmt.model import Model

FORMAT = 1
CONTENTS = "memory.json"
PLAN = IndexPlan("auto")  # for a CPU, so that the folder opens anywhere
log = logging.getLogger(__name__)


class OwnedStore:
    """The store as it was when opened. A change writes new parts, then replaces their list."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if not (self.path / CONTENTS).is_file():
            raise UserError(f"{path} is not a store. Make one with stage=datastore export=DIR.")
        with lock_folder(self.path, shared=True):
            self._read()

    def _read(self) -> None:
        try:
            record = read_versioned(self.path / CONTENTS, FORMAT)
            self.owner, self.scale = Owner(**record["owner"]), float(record["scale"])
            self.parts = [Part(self.path / Path(name).name) for name in record["parts"]]
            self.pairs = [pair for part in self.parts for pair in part.pairs]
            if any(part.lines.max(initial=-1) >= len(part.pairs) for part in self.parts):
                raise ValueError("some of its text is missing")
        except (ValueError, KeyError, TypeError, EOFError, FileNotFoundError) as error:
            raise UserError(f"{self.path} is damaged ({error}). Copy or export it again.") from None

    @classmethod
    def export(cls, path: Path, store: Datastore, index: Path, corpus: Corpus) -> "OwnedStore":
        """Copy a store and its index out of the cache, together with the corpus behind them."""
        filled = corpus.filled_lines()
        pairs = [Pair(corpus.sources[line], corpus.targets[line]) for line in filled]
        for killed in path.parent.glob(f"{glob.escape(path.name)}.tmp-{'[0-9a-f]' * 8}"):
            shutil.rmtree(killed)
        with new_folder(path) as folder:
            with new_part(folder, pairs) as (draft, part):
                same = read_json(index / "index.json")["factory"] == PLAN.factory_for(
                    *store.keys.shape
                )
                for cached in (store.path, index) if same else (store.path,):
                    ignored = shutil.ignore_patterns(MANIFEST)
                    shutil.copytree(cached, draft, ignore=ignored, dirs_exist_ok=True)
                if not same:
                    PLAN.write(draft, store)
                np.save(draft / "lines.npy", np.searchsorted(filled, store.lines))
            _write_contents(folder, store.owner, store.scale, [part])
        return cls(path)

    def retriever(self, settings: IndexSettings, device: torch.device) -> JointRetriever:
        """A pair is hidden while a later addition has the same source."""
        parts, visible = [], []
        with lock_folder(self.path, shared=True):
            if not all(part.path.exists() for part in self.parts):  # changed since it was opened
                self._read()
            targets = self._current()
            for part in filter(len, self.parts):
                current = [pair in targets[normalised(pair.source)] for pair in part.pairs]
                parts.append(open_retriever(part.path, part, settings, device))
                visible.append(torch.from_numpy(part.rows_of(np.array(current))).to(device))
        return JointRetriever(parts, visible)

    def _current(self) -> dict[str, set[Pair]]:
        """For each source, the pairs of its latest edition."""
        latest = {normalised(pair.source): pair.edition for pair in self.pairs}
        current = defaultdict(set)
        for pair in self.pairs:
            if pair.edition == latest[source := normalised(pair.source)]:
                current[source].add(pair)
        return current

    def origin(self, row: int) -> tuple[Pair, int]:
        """The pair behind one of the retriever's ids, and the position in its target."""
        for part in self.parts:
            if row < len(part):
                line, position = part.origin(row)
                return part.pairs[line], int(position)
            row -= len(part)
        raise IndexError(row)

    def add(self, model: Model, corpus: Corpus) -> int:
        """Add the pairs that are new, with the model's own keys. Return how many."""
        self.owner.require(owner_of(model, self.owner.layer))
        with self._changing():
            edition = 1 + max((pair.edition for pair in self.pairs), default=0)
            current = self._current()
            given = {normalised(corpus.sources[i]): i for i in corpus.filled_lines()}
            pairs = [
                Pair(corpus.sources[i], corpus.targets[i], edition)
                for source, i in given.items()
                if {normalised(pair.target) for pair in current[source]}
                != {normalised(corpus.targets[i])}
            ]
            if pairs:
                self._commit(self._merged([*self.parts, self._encoded(model, pairs)]))
        return len(pairs)

    def remove(self, unwanted: Callable[[Pair], bool]) -> int:
        """Rewrite the parts that hold such pairs, and delete the old ones. Return how many."""
        with self._changing():
            before, parts = len(self.pairs), []
            for part in self.parts:
                kept = np.array([not unwanted(pair) for pair in part.pairs])
                if kept.any():
                    parts.append(part if kept.all() else self._selection([(part, kept)]))
            self._commit(parts)
            return before - len(self.pairs)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with lock_folder(self.path):
            self._read()
            try:
                yield
            finally:  # this also clears away what a killed change left
                self._read()
                for folder in set(self.path.glob(f"{PREFIX}*")) - {p.path for p in self.parts}:
                    shutil.rmtree(folder)

    def _commit(self, parts: Sequence[Part]) -> None:
        _write_contents(self.path, self.owner, self.scale, [part.path for part in parts])
        self._read()

    def _encoded(self, model: Model, pairs: Sequence[Pair]) -> Part:
        sources, targets, _ = zip(*pairs, strict=True)
        with new_part(self.path, pairs) as (draft, path):
            with tempfile.TemporaryDirectory(dir=draft) as scratch:
                write_tokens(Path(scratch), Corpus.of("input", sources, targets), model.tokenizer)
                tokens = Tokens(Path(scratch))
                if too_long := len(pairs) - len(tokens):
                    log.warning("%d pair(s) are too long for keys: exact matches only.", too_long)
                rows = Rows(tokens.targets.ids, tokens.targets.offsets, tokens.lines)
                keys = ((rows.offsets[i], keys) for i, keys in model.keys(tokens, self.owner.layer))
                store = write_datastore(draft, self.owner, rows, model.width, keys, self.scale)
            PLAN.write(draft, store)
        return Part(path)

    def _merged(self, parts: list[Part]) -> list[Part]:
        """Additions of like size are joined, so that a search visits few parts."""
        first = len(parts) - 1
        while first > 1 and len(parts[first - 1]) <= 2 * sum(map(len, parts[first:])):
            first -= 1
        if first == len(parts) - 1:
            return parts
        whole = [(part, np.ones(len(part.pairs), bool)) for part in parts[first:]]
        return [*parts[:first], self._selection(whole)]

    def _selection(self, selected: Sequence[tuple[Part, np.ndarray]]) -> Part:
        pairs = [part.pairs[i] for part, kept in selected for i in np.flatnonzero(kept)]
        with new_part(self.path, pairs) as (draft, path):
            PLAN.write(draft, write_selection(draft, selected))
        return Part(path)


def _write_contents(folder: Path, owner: Owner, scale: float, parts: Sequence[Path]) -> None:
    record = {"owner": asdict(owner), "scale": scale, "parts": [part.name for part in parts]}
    write_json(folder / CONTENTS, {"format": FORMAT, **record})
