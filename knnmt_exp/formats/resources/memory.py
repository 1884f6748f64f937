"""A resource file and its translation, read as a translation memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.formats import read_document
from knnmt_exp.formats.languages import LabelledPair
from knnmt_exp.formats.pair import Entry, Pair, normalised
from knnmt_exp.formats.record import State, ValueRecord, read_record
from knnmt_exp.formats.resources.authorship import made_for
from knnmt_exp.formats.resources.base import ResourceDocument
from knnmt_exp.formats.resources.value import Value
from knnmt_exp.formats.text import Reading
from knnmt_exp.placeholders.masking import INLINE_TAG, inline_tag

_INDEXED = re.compile(r"(.*)/(\d{1,9})(/.*)?", re.S)  # the key of an item in an array


class ResourcePair(NamedTuple):
    """Two resource files with the same keys."""

    source: Path
    target: Path


def entries(files: ResourcePair, language: str | None, reading: Reading) -> Iterator[Entry]:
    """Yield each translated value with the source of its key, or the reason to leave it out.

    `language` is the code that the translated file's path gives it, if any.
    """
    # Read for the target language, the source has each plural form that the translation may have.
    sources = {value.key: value for value in _values(files.source, reading)}
    targets = _values(files.target, reading._replace(src=reading.tgt))
    shifted = _shifted_keys(list(sources), [value.key for value in targets])
    record = read_record(files.target, reading.tgt).settled({v.key: v.digest for v in targets})
    for target in targets:
        if (source := sources.pop(target.key, None)) is None:
            yield "obsolete"
        elif target.key in shifted:
            yield "misaligned"
        elif reason := _reason_to_leave_out(source, target, record.values.get(target.key)):
            yield reason
        else:
            yield LabelledPair.of(_pair(source, target), language)
    yield from ("untranslated" for _ in sources)


def _values(path: Path, reading: Reading) -> list[Value]:
    document = read_document(path, reading)
    assert isinstance(document, ResourceDocument)
    return document.sources


def _reason_to_leave_out(source: Value, target: Value, known: ValueRecord | None) -> str | None:
    """Return why a value cannot be trusted to translate its source, or None if it can."""
    if normalised(source.text) == normalised(target.text):  # translations start as copies
        return "untranslated"
    if known and known.value == target.digest and known.state in (State.DRAFT, State.UNTRANSLATED):
        return "fuzzy"
    return None if made_for(target, known, source.digest) == source.digest else "outdated"


def _shifted_keys(source_keys: list[str], target_keys: list[str]) -> set[str]:
    """Return the keys in arrays whose lengths differ, since their items go by position."""
    source_lengths, target_lengths = _array_lengths(source_keys), _array_lengths(target_keys)
    items = filter(None, map(_INDEXED.fullmatch, target_keys))
    return {
        item[0]
        for item in items
        if item[1] in source_lengths and source_lengths[item[1]] != target_lengths[item[1]]
    }


def _array_lengths(keys: Iterable[str]) -> Counter[str]:
    """Return each array's last index. Numbers with gaps, such as error codes, are no indices."""
    indices = defaultdict(set)
    for item in filter(None, map(_INDEXED.fullmatch, keys)):
        indices[item[1]].add(int(item[2]))
    return Counter({name: max(used) for name, used in indices.items() if max(used) <= len(used)})


def _pair(source: Value, target: Value) -> Pair:
    """Return the pair. A target's tag gets the number of the source's tag with the same markup."""
    plain_source, plain_target = (INLINE_TAG.sub("", value.text) for value in (source, target))
    pair = Pair(plain_source, plain_target, source.key, source.segment.plural)
    if not (source.markup or target.markup):
        return pair
    tags = defaultdict(list)
    for tag, written in reversed(list(source.markup.items())):
        tags[written].append(tag)
    unused = map(inline_tag, count(len(source.markup) + 1))

    def renumbered(tag: re.Match[str]) -> str:
        same = tags[target.markup.get(tag[0], "")]
        return same.pop() if same else next(unused)

    tagged_target = INLINE_TAG.sub(renumbered, target.text)
    return pair._replace(tagged_source=source.text, tagged_target=tagged_target)
