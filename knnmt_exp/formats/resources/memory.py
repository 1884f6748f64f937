"""A resource file and its translation, read as a translation memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.formats import read_document
from knnmt_exp.formats.document import Document
from knnmt_exp.formats.languages import LabelledPair
from knnmt_exp.formats.pair import Entry, Outcome, Pair, Segment, normalised
from knnmt_exp.formats.text import Reading
from knnmt_exp.placeholders.masking import INLINE_TAG, inline_tag

_PROBE = re.compile(r"knnmtOpen(\d+)x(\d+)x(.*?)knnmtClose", re.S)
_INDEXED = re.compile(r"(.*)/(\d{1,9})(/.*)?", re.S)  # the key of an item in an array

Markup = dict[int, str]  # what each inline tag of a value stands for, by its number


class ResourcePair(NamedTuple):
    """Two resource files with the same keys."""

    source: Path
    target: Path


def entries(files: ResourcePair, language: str | None, reading: Reading) -> Iterator[Entry]:
    """Yield each translated value with the source of its key, or the reason to leave it out.

    `language` is the code that the translated file's path gives it, if any.
    """
    # Read for the target language, the source has each plural form that the translation may have.
    original = read_document(files.source, reading)
    translated = read_document(files.target, reading._replace(src=reading.tgt))
    sources = {
        segment.context: (segment, markup)
        for segment, markup in zip(original.segments, _markup_of(original), strict=True)
    }
    shifted = _shifted_keys(list(sources), [segment.context for segment in translated.segments])
    for target, target_markup in zip(translated.segments, _markup_of(translated), strict=True):
        source, source_markup = sources.pop(target.context, (None, {}))
        if source is None:
            yield "obsolete"
        elif reason := _reason_to_leave_out(source, target, shifted):
            yield reason
        else:
            yield LabelledPair.of(_pair(source, target, source_markup, target_markup), language)
    yield from ("untranslated" for _ in sources)


def _reason_to_leave_out(source: Segment, target: Segment, shifted: set[str]) -> str | None:
    """Return why a value cannot be trusted to translate its source, or None if it can."""
    if target.context in shifted:
        return "misaligned"
    if normalised(source.text) == normalised(target.text):  # translations start as copies
        return "untranslated"
    return None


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


def _markup_of(document: Document) -> list[Markup]:
    """Return the markup of each segment, which is what the document writes for its inline tags."""
    markup: list[Markup] = [{} for _ in document.segments]
    if any(INLINE_TAG.search(segment.text) for segment in document.segments):
        probes = [
            Outcome(INLINE_TAG.sub(rf"knnmtOpen{n}x\1x\g<0>knnmtClose", segment.text), "model")
            for n, segment in enumerate(document.segments)
        ]
        for segment, tag, written in _PROBE.findall(document.filled(probes)[0].decode()):
            markup[int(segment)][int(tag)] = written
    return markup


def _pair(source: Segment, target: Segment, source_markup: Markup, target_markup: Markup) -> Pair:
    """Return the pair. A target's tag gets the number of the source's tag with the same markup."""
    plain = (INLINE_TAG.sub("", segment.text) for segment in (source, target))
    pair = Pair(next(plain), next(plain), source.context, source.plural)
    if not (source_markup or target_markup):
        return pair
    numbers = defaultdict(list)
    for number, written in reversed(source_markup.items()):
        numbers[written].append(number)
    unused = count(max(source_markup, default=0) + 1)

    def renumbered(tag: re.Match[str]) -> str:
        same = numbers[target_markup.get(int(tag[1]), "")]
        return inline_tag(same.pop() if same else next(unused))

    tagged_target = INLINE_TAG.sub(renumbered, target.text)
    return pair._replace(tagged_source=source.text, tagged_target=tagged_target)
