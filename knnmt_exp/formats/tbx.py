"""TermBase eXchange, versions 2 and 3."""

from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.formats.languages import sides_of
from knnmt_exp.formats.markup import XML, Element, elements, plain_text, readable
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import Reading

_BANNED = ("deprecated", "superseded", "forbidden", "notrecommended", "obsolete")


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Each source term with each target term that may be used, the preferred one first."""
    for concept in elements(path, reading.encoding, "termEntry", "conceptEntry"):
        sections = concept.iter("{*}langSet", "{*}langSec")
        found = sides_of({each.get(f"{XML}lang", ""): each for each in sections}, reading)
        if isinstance(found, str):
            yield found
            continue
        sources, targets = (list(section.iter("{*}term")) for section in found)
        for target in sorted(targets, key=lambda term: "preferred" not in _status(term)):
            if any(word in _status(target) for word in _BANNED):
                yield "obsolete"
            else:
                yield from (readable(Pair(plain_text(s), plain_text(target))) for s in sources)
        concept.clear()


def _status(term: Element) -> str:
    notes = term.itersiblings("{*}termNote", "{*}administrativeStatus", "{*}usageStatus")
    return " ".join(plain_text(note) for note in notes).lower()
