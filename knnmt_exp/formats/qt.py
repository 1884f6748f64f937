"""Qt Linguist's .ts files."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from lxml import etree
from translate.lang.data import languages, qt_plural_tags

from knnmt_exp.formats.document import AUTHOR, Document, Filling, with_former
from knnmt_exp.formats.languages import require_direction, sides_of
from knnmt_exp.formats.markup import Element, elements, read_xml, readable, root_of, serialised
from knnmt_exp.formats.pair import Entry, Outcome, Pair, Segment
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import closest_code


def _context(message: Element) -> str:
    parts = next(message.iterancestors()).findtext("name"), message.findtext("comment")
    return "\n".join(filter(None, parts))


def _forms(message: Element) -> list[str]:
    """Of length variants, the first is the full one."""
    holders = message.findall("translation/numerusform") or message.findall("translation")
    return [each.findtext("lengthvariant") or each.text or "" for each in holders]


def _status(message: Element) -> str:
    marks = [each.get("type") for each in message.findall("translation")]
    if "obsolete" in marks or "vanished" in marks:
        return "obsolete"
    if not any(map(str.strip, _forms(message))):
        return "untranslated"
    return "fuzzy" if "unfinished" in marks else "translated"


def _languages(root: Element, reading: Reading) -> tuple[str, str]:
    return root.get("sourcelanguage") or reading.src, root.get("language") or reading.tgt


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    for message in elements(path, reading.encoding, "message"):
        if (status := _status(message)) != "translated":
            yield status
            continue
        source, target = _languages(message.getroottree().getroot(), reading)
        for slot, form in enumerate(_forms(message)):
            found = sides_of({source: message.findtext("source", ""), target: form}, reading)
            plural = slot if message.get("numerus") == "yes" else None
            yield (
                found
                if isinstance(found, str)
                else readable(Pair(*found, _context(message), plural))
            )


class QtDocument(Document):
    """Each message that is filled stays marked as unfinished."""

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__()
        self._original = read_xml(path, reading.encoding)
        self._root = _root(self._original, path, reading)
        if earlier := filling.earlier:
            _adopt(self._root, _root(read_xml(earlier, reading.encoding), earlier, reading))
        self._root.set("language", _languages(self._root, reading)[1])
        self._open: list[Element] = []
        for message in self._root.iter("message"):
            status, source = _status(message), message.findtext("source", "")
            if status == "untranslated" or (status == "fuzzy" and filling.redraft):
                counted = message.get("numerus") == "yes"
                for slot in range(_slot_count(reading.tgt)) if counted else [None]:
                    self._open.append(message)
                    self._ask(Segment(source, _context(message), slot), f"message {source[:60]!r}")
            elif status != "obsolete":
                self.passed_over[status] += 1

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        taken = list(outcomes)
        for message, group in groupby(range(len(taken)), self._open.__getitem__):
            numbers = list(group)
            failed = [taken[n].problem for n in numbers if taken[n].origin == "untranslated"]
            try:
                if not failed:
                    _fill(message, [taken[n].text for n in numbers], notes[numbers[0]])
            except ValueError:
                failed = ["its translation has a character that XML cannot hold"]
            if failed:
                taken[numbers[0] : numbers[-1] + 1] = (self._refused(n, failed[0]) for n in numbers)
        return serialised(self._root, self._original), taken


def _root(text: str, path: Path, reading: Reading) -> Element:
    root = root_of(text, path, "TS", "a Qt translation file")
    require_direction(path, *_languages(root, reading), reading)
    return root


def _slot_count(language: str) -> int:
    if code := closest_code(language, qt_plural_tags):
        return len(qt_plural_tags[code])
    return languages[closest_code(language, languages) or "en"][1]


def _fill(message: Element, forms: list[str], note: str) -> None:
    translation = etree.Element("translation", type="unfinished")
    if message.get("numerus") == "yes":
        for form in forms:
            etree.SubElement(translation, "numerusform").text = form
    else:
        translation.text = forms[0]
    former = [] if _forms(message) == forms else list(filter(str.strip, _forms(message)))
    if (old := message.find("translation")) is None:
        message.append(translation)
    else:
        translation.tail = old.tail
        message.replace(old, translation)
    if note := with_former(note, " / ".join(former)):
        if (comment := message.find("translatorcomment")) is None:
            translation.addprevious(comment := etree.Element("translatorcomment"))
            comment.tail = message.text
        comment.text = "\n".join(filter(None, [comment.text, f"{AUTHOR}: {note}"]))


def _adopt(root: Element, earlier: Element) -> None:
    """Take over every message of an earlier output that holds a translation."""

    def key(message: Element) -> tuple[str | None, ...]:
        return _context(message), message.get("id"), message.findtext("source")

    ours = {key(message): message for message in root.iter("message")}
    contexts = {each.findtext("name"): each for each in root.iter("context")}
    for old in list(earlier.iter("message")):
        if not any(map(str.strip, _forms(old))):
            continue
        name = next(old.iterancestors()).findtext("name")
        if (new := ours.pop(key(old), None)) is not None:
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
