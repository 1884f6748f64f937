"""Telling who wrote a value of an existing output, and for which source."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from knnmt_exp.formats.record import State, ValueRecord
from knnmt_exp.formats.resources.value import Value
from knnmt_exp.placeholders.grammar import has_words

MAX_NAME_WORDS = 3
log = logging.getLogger(__name__)


class Authorship:
    """A value that the record does not describe is a person's, unless it only copies its source."""

    def __init__(
        self,
        output: Path,
        sources: Mapping[str, Value],
        originals: Iterable[Value],
        existing: Sequence[Value],
        recorded: Mapping[str, ValueRecord],
        in_place: bool,
    ) -> None:
        """`originals` are the source file's values, whose plural forms may not be the `sources`."""
        self._output, self._sources, self._in_place = output, sources, in_place
        self._copies = {(value.key, value.digest) for value in (*originals, *sources.values())}
        shared = [value for value in existing if value.key in sources and has_words(value.text)]
        # Someone who had worked on the file would have translated its sentences, or a plain label.
        has_sentence = not all(_looks_like_name(value.text) for value in shared)
        only_labels = all(len(value.text.split()) == 1 for value in shared)
        if recorded:  # a file's only value may have been put back on purpose
            has_plain_text = has_sentence and len(shared) > 1
        else:
            has_plain_text = has_sentence or only_labels
        self._is_untouched_copy = has_plain_text and all(map(self._is_copy, shared))

    def of(self, value: Value, known: ValueRecord | None) -> ValueRecord:
        """Return the value's record as of now, given what was last recorded under its key."""
        if known and known.value == value.digest:
            return known
        source = self._sources[value.key].digest
        by_person = ValueRecord(State.HUMAN, source, value.digest)
        if self._is_copy(value) and not (self._in_place and known):
            is_deliberate = self._is_deliberate_copy(value, known, source)
            return by_person if is_deliberate else by_person._replace(state=State.UNTRANSLATED)
        return by_person._replace(source=made_for(value, known, source))

    def _is_copy(self, value: Value) -> bool:
        return (value.key, value.digest) in self._copies

    def _is_deliberate_copy(self, value: Value, known: ValueRecord | None, source: str) -> bool:
        if self._in_place or self._is_untouched_copy:
            return False
        was_translated = known and known.state != State.UNTRANSLATED
        if known and was_translated and source in (known.source, known.changed_source):
            return True
        if is_name := has_words(value.text) and _looks_like_name(value.text):
            log.warning(
                "Key %s of %s is as in the source, and stays so because it may be a name. "
                "Empty it to have it translated.",
                value.key,
                self._output,
            )
        return is_name


def made_for(value: Value, known: ValueRecord | None, source: str) -> str:
    """Return the digest of the source that a value translates, given that of the present source.

    An edit counts for a changed source only once the value has been named as out of date. Before
    that, nothing tells which change came first.
    """
    if known is None or (known.value != value.digest and known.changed_source == source):
        return source
    return known.source


def _looks_like_name(text: str) -> bool:
    """A translator may well leave "OK" or "Night Shift" as it is."""
    words = text.split()
    is_title = len(words) <= MAX_NAME_WORDS and all(word[0].isupper() for word in words)
    # Chinese and Japanese sentences have no spaces, but they end in a mark.
    return (len(words) == 1 and not text.endswith(("。", "？", "！"))) or is_title
