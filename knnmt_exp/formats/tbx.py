"""TermBase eXchange, versions 2 and 3."""

from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.formats.glossary import Status, Term, decisive, statuses_in, unknown_status
from knnmt_exp.formats.languages import sides_of
from knnmt_exp.formats.markup import XML, Element, elements, entry_of, name_of, plain_text
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import closest_code

_CONCEPTS = ("termEntry", "conceptEntry")  # of version 2 and of version 3
# The standard's data categories that say whether a term may be used.
_STATUS_CATEGORIES = ("administrativestatus", "normativeauthorization", "usagestatus")
_GROUPS = ("termNoteGrp", "descripGrp", "adminGrp")


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield each source term with each target term that may be used, the preferred one first."""
    for concept in elements(path, reading.encoding, *_CONCEPTS):
        sides = sides_of(_sections(concept), reading)
        if isinstance(sides, str):
            yield sides
        else:
            for target in sorted(sides.target, key=_status):
                if _status(target) is Status.FORBIDDEN:
                    yield "obsolete"
                    continue
                for source in sides.source:
                    yield entry_of(Pair(plain_text(source), plain_text(target)), sides.language)
        concept.clear()


def terms(path: Path, reading: Reading) -> Iterator[Term]:
    """Yield each source term with each target term and its status, the forbidden ones too.

    A concept that lacks the target language is not yet translated, unless it is marked as a name.
    """
    for concept in elements(path, reading.encoding, *_CONCEPTS):
        sections = _sections(concept)
        source_code, target_code = (closest_code(code, sections) for code in reading[:2])
        sources = sections[source_code] if source_code else []
        targets = sections[target_code] if target_code and target_code != source_code else []
        for source in sources:
            if _status(source) is Status.UNTRANSLATABLE:
                yield Term(_text(source), _text(source), Status.UNTRANSLATABLE)
        for target in targets:
            _require_known_status(target, path)
            status = _status(target)
            for text in [*map(_text, sources)] or ([""] if status is Status.FORBIDDEN else []):
                yield Term(text, _text(target), status, target_code or "")
        concept.clear()


def _text(term: Element) -> str:
    return " ".join(plain_text(term).split())


def _sections(concept: Element) -> dict[str, list[Element]]:
    """Return the concept's terms by language."""
    sections: dict[str, list[Element]] = {}
    for section in concept.iter("{*}langSet", "{*}langSec"):
        code = section.get(f"{XML}lang") or section.get("lang", "")
        sections.setdefault(code, []).extend(filter(_text, section.iter("{*}term")))
    return sections


def _notes(term: Element) -> Iterator[tuple[str, str]]:
    """Yield the category and the value of each note on a term, its language or its concept."""
    for holder in term.iterancestors():
        for child in holder.iterchildren("*"):
            for note in child.iterchildren("*") if name_of(child) in _GROUPS else [child]:
                yield note.get("type", name_of(note)).lower().replace(" ", ""), note.text or ""
        yield "weblate-flags", holder.get("weblate-flags", "")
        if name_of(holder) in _CONCEPTS:
            return


def _status(term: Element) -> Status:
    statuses: list[Status | None] = []
    for category, value in _notes(term):
        if category in ("translatable", "translationneeded"):
            statuses += [Status.UNTRANSLATABLE] if value.strip().lower() in ("no", "false") else []
        elif category.endswith(("status", "authorization", "flags", "termnote", "termtype")):
            statuses += statuses_in(value)
        elif category == "forbidden" and value.strip().lower() in ("yes", "true"):
            statuses.append(Status.FORBIDDEN)
    return decisive([status for status in statuses if status is not None])


def _require_known_status(term: Element, path: Path) -> None:
    for category, value in _notes(term):
        if category in _STATUS_CATEGORIES and None in statuses_in(value):
            raise unknown_status(f"“{_text(term)}” in line {term.sourceline} of {path}", value)
