"""Qt Linguist's .ts files."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from lxml import etree

from knnmt_exp.errors import UserError
from knnmt_exp.formats.document import (
    AUTHOR,
    OUTPUT_ENCODING,
    Document,
    Filling,
    quotes_former,
    with_former,
)
from knnmt_exp.formats.languages import catalog_language, require_direction, sides_of
from knnmt_exp.formats.markup import Element, elements, entry_of, read_xml, root_of, serialised
from knnmt_exp.formats.pair import Entry, Outcome, Pair, Segment
from knnmt_exp.formats.plurals import qt_slots
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.plurals import typical_count

_BYTE_VALUE = re.compile(r"x([\da-f]{1,6})|(\d{1,7})", re.I)
_ALWAYS_AS_BYTES = r"\x00-\x08\x0b-\x1f"  # XML forbids them, or reads them as a line feed


def _character(byte: Element) -> str:
    """Return the character that a <byte> stands for, or U+FFFD if its value names none."""
    value = _BYTE_VALUE.fullmatch(byte.get("value", "").strip())
    number = (int(value[1], 16) if value[1] else int(value[2])) if value else -1
    return chr(number) if 0 <= number < 0xD800 or 0xE000 <= number < 0x110000 else "\ufffd"


def _text(element: Element | None) -> str:
    """Return an element's text, with each <byte> as its character."""
    if element is None:
        return ""
    pieces = [element.text or ""]
    for child in element:
        pieces += [_character(child) if child.tag == "byte" else "", child.tail or ""]
    return "".join(pieces)


def _set_text(element: Element, text: str, as_bytes: str = "") -> None:
    """Write the text, with a <byte> for each control character and each of `as_bytes`."""
    first, *rest = re.split(f"([{_ALWAYS_AS_BYTES}{re.escape(as_bytes)}])", text)
    element.text, element[:] = first, []
    for character, after in zip(rest[::2], rest[1::2], strict=True):
        etree.SubElement(element, "byte", value=f"x{ord(character):x}").tail = after


def _source(message: Element) -> str:
    return _text(message.find("source"))


def _context(message: Element) -> str:
    """Return the name of the message's context, and below it any disambiguating comment."""
    parts = next(message.iterancestors()).find("name"), message.find("comment")
    return "\n".join(filter(None, map(_text, parts)))


def _forms(message: Element) -> list[str]:
    """Return the text of each plural form. Of length variants, the first is the full one."""
    holders = message.findall("translation/numerusform") or message.findall("translation")
    return [_text(holder.find("lengthvariant")) or _text(holder) for holder in holders]


def _status(message: Element) -> str:
    marks = [translation.get("type") for translation in message.findall("translation")]
    if "obsolete" in marks or "vanished" in marks:
        return "obsolete"
    if not any(map(str.strip, _forms(message))):
        return "untranslated"
    return "fuzzy" if "unfinished" in marks else "translated"


def _languages(root: Element, reading: Reading) -> tuple[str, str]:
    return root.get("sourcelanguage") or reading.src, root.get("language") or reading.tgt


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield the pairs of the finished messages, and the reason for each that is left out."""
    source, stated = "", None
    for message in elements(path, reading.encoding, "message"):
        if not source:
            root = message.getroottree().getroot()
            source = root.get("sourcelanguage") or reading.src
            stated = catalog_language(root.get("language"), path, reading)
        if (status := _status(message)) != "translated":
            yield status
            continue
        for slot, form in enumerate(_forms(message)):
            sides = sides_of({source: _source(message), stated or reading.tgt: form}, reading)
            if isinstance(sides, str):
                yield sides
            else:
                plural = slot if message.get("numerus") == "yes" else None
                pair = Pair(sides.source, sides.target, _context(message), plural)
                yield entry_of(pair, stated and sides.language)


class QtDocument(Document):
    """A .ts file to fill. Each filled message stays unfinished, unless it is an accepted match."""

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__()
        self._original = read_xml(path, reading.encoding)
        self._root = _root(self._original, path, reading)
        if earlier := filling.earlier:
            _adopt(self._root, _root(read_xml(earlier, OUTPUT_ENCODING), earlier, reading))
        language = _languages(self._root, reading)[1]
        self._root.set("language", language)
        self._accepts_matches = filling.accept_matches
        self._open: list[Element] = []  # each segment's message
        counts = list(map(typical_count, qt_slots(language)))
        for message in self._root.iter("message"):
            status = _status(message)
            if status == "untranslated" or (status == "fuzzy" and filling.redraft):
                for segment in _segments(message, counts):
                    self._open.append(message)
                    self._ask(segment, f"message {segment.text[:60]!r}")
                if not self._open or self._open[-1] is not message:
                    raise UserError(
                        f"{path} has plural messages, and no plural rule is known for {language}. "
                        "Give each of them an empty <numerusform> for each form."
                    )
            elif status != "obsolete":
                self.passed_over[status] += 1

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        taken = list(outcomes)
        for message, group in groupby(range(len(taken)), self._open.__getitem__):
            numbers = list(group)
            failed = [taken[n].problem for n in numbers if taken[n].origin == "untranslated"]
            matches = all(taken[n].is_context_match(self.segments[n]) for n in numbers)
            try:
                if not failed:
                    forms = [taken[n].text for n in numbers]
                    _fill(message, forms, notes[numbers[0]], self._accepts_matches and matches)
            except ValueError:
                failed = ["its translation has a character that XML cannot hold"]
            if failed:
                taken[numbers[0] : numbers[-1] + 1] = (self._refused(n, failed[0]) for n in numbers)
        return serialised(self._root, self._original), taken


def _root(text: str, path: Path, reading: Reading) -> Element:
    root = root_of(text, path, "TS", "a Qt translation file")
    require_direction(path, *_languages(root, reading), reading)
    return root


def _segments(message: Element, counts: Sequence[int | None]) -> list[Segment]:
    """Return a segment for each form. With no known rule, the file's own empty forms count."""
    segment = Segment(_source(message), _context(message), dialect="qt")
    if message.get("numerus") != "yes":
        return [segment]
    counts = counts or [None] * len(message.findall("translation/numerusform"))
    return [segment._replace(plural=slot, sample_count=count) for slot, count in enumerate(counts)]


def _fill(message: Element, forms: list[str], note: str, is_finished: bool) -> None:
    """Write the translation and its note. Raises ValueError if XML cannot hold the text."""
    translation = etree.Element("translation", {} if is_finished else {"type": "unfinished"})
    as_bytes = "".join(map(_character, message.iterfind("source/byte")))
    if message.get("numerus") == "yes":
        for form in forms:
            _set_text(etree.SubElement(translation, "numerusform"), form, as_bytes)
    else:
        _set_text(translation, forms[0], as_bytes)
    former = [] if _forms(message) == forms else list(filter(str.strip, _forms(message)))
    if (old := message.find("translation")) is None:
        message.append(translation)
    else:
        translation.tail = old.tail
        message.replace(old, translation)
    if note := with_former(note, " / ".join(former)):
        _comment(message, f"{AUTHOR}: {note}")


def _comment(message: Element, text: str) -> None:
    """Add the text to the end of the message's translator comment."""
    if (comment := message.find("translatorcomment")) is None:
        comment = etree.Element("translatorcomment")
        later = message.findall("translation")
        message.insert(message.index(later[0]) if later else len(message), comment)
        comment.tail = message.text
    _set_text(comment, "\n".join(filter(None, [_text(comment), text])))


def _remarks(message: Element) -> list[str]:
    """Return the lines of the translator comment, without those that only describe a draft."""
    lines = _text(message.find("translatorcomment")).split("\n")
    kept = [line for line in lines if not line.startswith(f"{AUTHOR}:") or quotes_former(line)]
    return kept if any(kept) else []


def _adopt(root: Element, earlier: Element) -> None:
    """Take over every message of an earlier output that holds a translation or a comment."""

    def key(message: Element) -> tuple[str | None, ...]:
        return _context(message), message.get("id"), _source(message)

    messages = {key(message): message for message in root.iter("message")}
    contexts = {context.findtext("name"): context for context in root.iter("context")}
    for old in list(earlier.iter("message")):
        is_translated, remarks = any(map(str.strip, _forms(old))), _remarks(old)
        if not (is_translated or remarks):
            continue
        if not is_translated and key(old) in messages:
            present = set(_remarks(messages[key(old)]))
            if missing := [line for line in remarks if line not in present]:
                _comment(messages[key(old)], "\n".join(missing))
            continue
        name = next(old.iterancestors()).findtext("name")
        if (new := messages.pop(key(old), None)) is not None:
            for stale in new.xpath("translation | translatorcomment"):
                new.remove(stale)
            new.extend(old.xpath("translation | translatorcomment"))
            if _status(new) == "obsolete":
                new.findall("translation")[0].set("type", "unfinished")
            continue
        if name not in contexts:
            contexts[name] = etree.SubElement(root, "context")
            etree.SubElement(contexts[name], "name").text = name
        contexts[name].append(old)
