"""Undo an addition, or erase pairs from a store that export= made."""

import logging
from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.corpus.files import TABLES
from knnmt_exp.errors import UserError
from knnmt_exp.formats import READERS, STANDARD, files_of, kind_of
from knnmt_exp.formats.pair import Pair, normalised
from knnmt_exp.memory.store import Store, Stored
from knnmt_exp.pipeline.files import Changed, Changing, input_document, input_pairs

Sides = dict[str, str]  # text by `source` and `target`
log = logging.getLogger(__name__)


class Remove(Changing):
    """A corpus names whole pairs. A line of plain text names any pair with it on either side.

    Text that may be meant for erasure reaches no log and no result.
    """

    def run(self, cache: Cache) -> Changed:
        memory, (pairs, named) = self.memory, self._named()
        since, absent, staying = memory.announced(pairs), [], set()

        def find(store: Store) -> Iterator[Stored]:
            for number, ways in named.items():
                for each in (found := [each for sides in ways for each in _having(store, sides)]):
                    if since is None or each.edition > since:
                        yield each
                    else:
                        staying.add(number)
                absent.extend([] if found else [number])

        removed = memory.remove(find, undone=pairs)
        if not removed and not staying:
            raise UserError(
                f"{self.settings.store} holds nothing that input= names. Check the exact wording."
            )
        if absent:
            log.warning("The store does not hold input entry %s.", ", ".join(map(str, absent)))
        others = {"held_before": len(staying), "not_found": len(absent)}
        result = self.changed(removed=removed, **{fate: n for fate, n in others.items() if n})
        return {**result, "staying": sorted(staying)}

    def show(self, result: Changed) -> str:
        lines = [super().show(result)]
        if staying := result.get("staying"):
            pairs = self._named()[0]
            lines.append("The addition is undone. What the store held before it stays:")
            lines += [f"  {pairs[n - 1].source} -> {pairs[n - 1].target}" for n in staying]
            lines.append("To erase that too, run this command again, or name it in plain text.")
        return "\n".join(lines)

    def _named(self) -> tuple[list[Pair], dict[int, list[Sides]]]:
        """The input's pairs if it has any, and the ways in which each entry names a stored one."""
        if (lines := self._lines()) is not None:
            return [], {n: [{"source": line}, {"target": line}] for n, line in lines.items()}
        pairs = input_pairs(self.recipes).pairs()
        return pairs, {
            n: [{"source": p.source, "target": p.target}] for n, p in enumerate(pairs, 1)
        }

    def _lines(self) -> dict[int, str] | None:
        """None if the input is a corpus, as text is that has a tab in every line."""
        path, reading = self.settings.input, self.recipes.settings.data.reading
        is_file = path == STANDARD or (path.exists() and not path.is_dir())
        if (
            not is_file
            or kind_of(path) in READERS
            or all(map(Path.is_file, files_of(path, reading)))
        ):
            return None
        segments = enumerate(input_document(self.recipes, path).segments, 1)
        lines = {number: text for number, each in segments if (text := each.text.strip())}
        is_table = kind_of(path) in TABLES and all("\t" in line for line in lines.values())
        return None if is_table else lines


def _having(store: Store, sides: Sides) -> Iterator[Stored]:
    first, text = next(iter(sides.items()))
    for each in store.like(text, first):
        if all(normalised(getattr(each.pair, side)) == normalised(sides[side]) for side in sides):
            yield each
