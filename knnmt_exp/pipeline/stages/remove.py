"""Undo an addition, or erase pairs from a store that export= made."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from knnmt_exp.artifacts import housekeeping
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.corpus.finding import TABLES, corpora_in
from knnmt_exp.errors import UserError
from knnmt_exp.formats import READERS, STANDARD, kind_of
from knnmt_exp.formats.pair import normalised
from knnmt_exp.memory.copies import RemovedText
from knnmt_exp.memory.exported import MODEL, input_key
from knnmt_exp.memory.store import Store, Stored
from knnmt_exp.pipeline.files import Changed, Changing, input_document, input_pairs
from knnmt_exp.results import RESULT, Result

RUN_FOLDERS = (Path("outputs"), Path("multirun"))
InputEntry = tuple[str, ...]  # a source and its target, or one line that may be either
log = logging.getLogger(__name__)


class Removed(Changed):
    copies: list[str]  # what may still hold the removed pairs


class _Selection(NamedTuple):
    """What an input means in a store. Entries go by their numbers in the input."""

    unwanted: set[Stored]
    staying: list[int]  # the store held these before the addition that is undone
    absent: list[int]


class Remove(Changing):
    """A corpus names whole pairs. A line of plain text names any pair with it on either side.

    Text that may be meant for erasure reaches no log and no result.
    """

    def run(self, cache: Cache) -> Removed:
        memory, key = self.memory, self._key
        memory.require_writable()
        was_interrupted = memory.removal(key).pairs > 0
        unwanted, staying, absent = self._select(memory.store)
        if not (unwanted or staying or was_interrupted):
            raise UserError(
                f"{self.settings.store} holds nothing that input= names. Check the exact wording, "
                "unless it has been removed already."
            )
        # First, since nothing would say what to look for if a kill came after the erasure.
        copies = list(self._other_copies(unwanted, cache)) if unwanted else []
        memory.remove(lambda store: self._select(store).unwanted, key, copies)
        if was_interrupted:
            log.info("Finished a removal that had been interrupted.")
            absent = []
        if absent:
            log.warning("The store does not hold input entry %s.", ", ".join(map(str, absent)))
        removal = memory.removal(key)
        for copy in removal.copies:
            log.warning("Not erased: %s", copy)
        others = {"held_before": len(staying), "not_found": len(absent)}
        counts = self.changed(removed=removal.pairs, **{fate: n for fate, n in others.items() if n})
        return {**counts, "staying": staying, "copies": removal.copies}

    def perform(self, **notes: Any) -> Result:
        """Forget the input last, so that a job that was killed does the same when run again."""
        result = super().perform(**notes)
        if result["status"] == "done":
            self.memory.forget_input(self._key)
        return result

    def show(self, result: Changed) -> str:
        lines = [super().show(result)]
        if staying := result.get("staying"):
            lines.append("The addition is undone. What the store held before it stays:")
            lines += [f"  {' -> '.join(self._entries[number])}" for number in staying]
            lines.append("To erase that too, run this command again, or name it in plain text.")
        return "\n".join(lines)

    def _select(self, store: Store) -> _Selection:
        since = self.memory.edition_before_import(self._key)
        distinct = {number: tuple(map(normalised, e)) for number, e in self._entries.items()}
        named = _pairs_named(store, set(distinct.values()))
        unwanted, held_before = set(), set()
        for entry, pairs in named.items():
            for stored in pairs:
                if since is None or stored.edition > since:
                    unwanted.add(stored)
                else:
                    held_before.add(entry)
        return _Selection(
            unwanted,
            staying=[number for number, entry in distinct.items() if entry in held_before],
            absent=[number for number, entry in distinct.items() if entry not in named],
        )

    def _other_copies(self, unwanted: set[Stored], cache: Cache) -> Iterator[str]:
        """Erase the notes that quote these pairs, and describe each copy that cannot be erased."""
        path, store = self.memory.path, self.memory.store
        texts: set[InputEntry] = {(normalised(t),) for stored in unwanted for t in stored.pair[:2]}
        named = _pairs_named(store, texts)
        leaving = RemovedText(text for (text,), pairs in named.items() if pairs <= unwanted)
        for file in leaving.erase_or_list(self._run_folders()):
            yield f"{file} has removed text. Edit or delete it."
        if housekeeping.contents(cache.root):
            yield (
                f"the cache in {cache.root}/ may hold the pairs and what was made from them. "
                "stage=prune prune.days=0 empties it."
            )
        if all(stored.edition for stored in unwanted):  # nothing is trained on additions
            return
        mend = f"Build the store again from its pairs, with store={path} export=NEW"
        if (path / MODEL).is_dir():
            yield (
                f"the fine-tuned weights in {path / MODEL} keep what they learned from the pairs. "
                "Fine-tune the base model again without them."
            )
        if "reviser" in store.header.transforms:
            yield f"the other pairs' revised keys were trained with them. {mend} stage=revise."
        if "compression" in store.header.transforms:
            yield f"the other pairs' keys were compressed with them. {mend} stage=datastore."

    def _run_folders(self) -> list[Path]:
        """Return the folders where runs are kept by default, and the runs beside this one."""
        own = self.settings.output_dir
        beside = own.parent.glob(f"*/{RESULT}") if own and own.parent not in RUN_FOLDERS else ()
        return [*RUN_FOLDERS, *(result.parent for result in beside)]

    @cached_property
    def _key(self) -> str:
        return input_key(self._entries.values())

    @cached_property
    def _entries(self) -> dict[int, InputEntry]:
        """The input's lines or pairs, by their numbers from 1."""
        if (lines := self._lines()) is not None:
            return {number: (line,) for number, line in lines.items()}
        pairs = input_pairs(self.recipes).pairs()
        return {number: (pair.source, pair.target) for number, pair in enumerate(pairs, 1)}

    def _lines(self) -> dict[int, str] | None:
        """Return the lines of plain text. None for a corpus, as text is with a tab in each line."""
        path, reading = self.settings.input, self.recipes.settings.data.reading
        is_file = path == STANDARD or (path.exists() and not path.is_dir())
        if (
            not is_file
            or kind_of(path) in READERS
            or [file.is_file() for file in corpora_in(path, reading)[0]] == [True, True]
        ):
            return None
        segments = enumerate(input_document(self.recipes, path).segments, 1)
        lines = {number: text for number, segment in segments if (text := segment.text.strip())}
        is_table = kind_of(path) in TABLES and all("\t" in line for line in lines.values())
        return None if is_table else lines


def _pairs_named(store: Store, entries: set[InputEntry]) -> dict[InputEntry, set[Stored]]:
    """Return the stored pairs of each normalised entry that has any."""
    lines = [entry[0] for entry in entries if len(entry) == 1]
    candidates = chain(
        *store.like_any((entry[0] for entry in entries), "source"), *store.like_any(lines, "target")
    )
    named = defaultdict(set)
    for stored in candidates:
        source, target = map(normalised, stored.pair[:2])
        for entry in entries & {(source, target), (source,), (target,)}:
            named[entry].add(stored)
    return named
