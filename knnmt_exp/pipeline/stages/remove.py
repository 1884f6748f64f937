"""Erase pairs from a store that export= made."""

import logging
from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.errors import UserError
from knnmt_exp.formats import READERS, files_of, kind_of
from knnmt_exp.formats.pair import normalised
from knnmt_exp.memory.store import Store, Stored
from knnmt_exp.pipeline.files import Changed, Changing, input_document, input_pairs

Sides = dict[str, str]  # text by `source` and `target`
log = logging.getLogger(__name__)


class Remove(Changing):
    """A corpus names whole pairs. A line of plain text names any pair with it on either side."""

    def run(self, cache: Cache) -> Changed:
        memory, named, absent = self.memory, self._named(), []

        def find(store: Store) -> Iterator[Stored]:
            for number, ways in named.items():
                found = [each for sides in ways for each in _having(store, sides)]
                absent.extend([] if found else [number])
                yield from found

        if not (removed := memory.remove(find)):
            raise UserError(
                f"{self.settings.store} holds nothing that input= names. Check the exact wording."
            )
        if not absent:
            return self.changed(removed=removed)
        # By number, since text that is to be erased must not reach a log.
        log.warning("The store does not hold input entry %s.", ", ".join(map(str, absent)))
        return self.changed(removed=removed, not_found=len(absent))

    def _named(self) -> dict[int, list[Sides]]:
        path, reading = self.settings.input, self.recipes.settings.data.reading
        if kind_of(path) in READERS or all(map(Path.is_file, files_of(path, reading))):
            pairs = enumerate(input_pairs(self.recipes).pairs(), 1)
            return {n: [{"source": pair.source, "target": pair.target}] for n, pair in pairs}
        lines = enumerate((each.text for each in input_document(self.recipes).segments), 1)
        return {n: [{"source": line}, {"target": line}] for n, line in lines if line.strip()}


def _having(store: Store, sides: Sides) -> Iterator[Stored]:
    first, text = next(iter(sides.items()))
    for each in store.like(text, first):
        if all(normalised(getattr(each.pair, side)) == normalised(sides[side]) for side in sides):
            yield each
