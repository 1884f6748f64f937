"""The status of a term, as glossaries spell it and as their tables hold it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from knnmt_exp.errors import UserError
from knnmt_exp.formats.columns import RowPair
from knnmt_exp.formats.languages import languages_in
from knnmt_exp.language.codes import OTHER_REGION, is_code, region_distance, same_language


class Status(IntEnum):
    """How a term may be used. A term's renderings are listed in this order."""

    PREFERRED = 0
    UNTRANSLATABLE = 1
    APPROVED = 2  # also a term with no status
    ADMITTED = 3
    PROPOSED = 4
    FORBIDDEN = 5


class Term(NamedTuple):
    """One rendering of a term, as a file gives it."""

    source: str
    target: str
    status: Status = Status.APPROVED
    language: str = ""  # the target's code, if the file says


def _key(text: str) -> str:
    """Return only the letters and digits, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _keys(spellings: str) -> set[str]:
    return set(map(_key, spellings.split(",")))


_SPELLINGS = {
    Status.PREFERRED: "preferred, recommended, mandatory, required, primary, bevorzugt, "
    "Vorzugsbenennung, empfohlen, préféré, privilégié, recommandé, preferido, recomendado",
    Status.UNTRANSLATABLE: "do not translate, don't translate, DNT, no translate, no translation, "
    "not translatable, untranslatable, non-translatable, not to be translated, never translate, "
    "keep, keep as is, keep in English, leave untranslated, read-only, nicht übersetzen, "
    "ne pas traduire, no traducir, non tradurre, não traduzir",
    Status.APPROVED: "approved, accepted, confirmed, validated, valid, verified, reviewed, final, "
    "finalized, finalised, translated, done, active, current, published, official, standard, "
    "standardized, legal, regulated, OK, use, terminology, freigegeben, genehmigt, geprüft, "
    "gültig, approuvé, validé, aprobado, approvato, aprovado",
    Status.ADMITTED: "admitted, allowed, permitted, acceptable, alternative, synonym, variant, "
    "erlaubt, zulässig, zugelassen, admis, autorisé, admitido, permitido",
    Status.PROPOSED: "proposed, suggested, candidate, draft, new, pending, provisional, "
    "unprocessed, unapproved, in review, under review, needs review, in progress, Entwurf, "
    "Vorschlag, neu, proposé, propuesto",
    Status.FORBIDDEN: "forbidden, prohibited, banned, blocked, blacklisted, deprecated, "
    "superseded, obsolete, outdated, retired, rejected, discouraged, disallowed, avoid, "
    "not recommended, non-recommended, not allowed, not permitted, do not use, don't use, "
    "never use, DNU, wrong, incorrect, non-term, verboten, abgelehnt, veraltet, gesperrt, "
    "nicht verwenden, nicht empfohlen, interdit, déconseillé, rejeté, obsolète, à éviter, "
    "ne pas utiliser, prohibido, rechazado, obsoleto, no usar, vietato, proibido",
}
_STATUSES = {key: status for status, names in _SPELLINGS.items() for key in _keys(names)}
_TRUE = _keys("true, yes, y, 1, x, ja, j, wahr, oui, vrai, sí, verdadero, sim") | set("✓✔☑✅")
_FALSE = _keys("false, no, n, 0, nein, falsch, non, faux, falso, não") | set("✗✘☐❌")

# Headings. A status column must hold a status. A column of remarks may hold anything.
_STATUS_HEADING = re.compile(r"\w*(?:status|statut|estado|stato)|(?:term)?state|normativeauth\w+")
_REMARK_HEADING = re.compile(r"(?:usage|use|flag|type|note|comment|remark)s?|verwendung|kommentar")
# What yes and no mean under a heading. Under any other status, yes means that status.
_QUESTIONS = {
    **dict.fromkeys(
        _keys("translatable, translate, translation needed, localizable, localisable, übersetzbar"),
        (None, Status.UNTRANSLATABLE),
    ),
    **dict.fromkeys(_keys("allowed, permitted, erlaubt"), (None, Status.FORBIDDEN)),
}
_YES_OR_NO = (Status.PREFERRED, Status.UNTRANSLATABLE, Status.FORBIDDEN)


def status_of(text: str) -> Status | None:
    """Return the status that the text names, as `Do not use` and `deprecatedTerm-admn-sts` do."""
    return _STATUSES.get(re.sub(r"(?<!^non)(?:term)?(?:admnsts)?$", "", _key(text), count=1))


def statuses_in(text: str) -> list[Status | None]:
    """Return each status of a list such as `read-only, forbidden`, and None for an unknown one."""
    parts = re.split("[,;|/()]", text) if status_of(text) is None else [text]
    return [status_of(part) for part in parts if _key(part)]


def decisive(statuses: Sequence[Status]) -> Status:
    """Return the status that counts where a term has several."""
    overriding = (Status.FORBIDDEN, Status.UNTRANSLATABLE, Status.PREFERRED)
    first = next((status for status in overriding if status in statuses), None)
    return max(statuses, default=Status.APPROVED) if first is None else first


def unknown_status(place: str, value: str) -> UserError:
    """Return the error for a status that is none of the known ones."""
    return UserError(
        f"{place} has the status “{value.strip()[:60]}”, which is not known. Write preferred, "
        "approved, admitted, forbidden or do not translate, or leave it empty."
    )


def term_of(pair: RowPair) -> Term | None:
    """Return the term in a table's row, or None if the row says nothing about this language."""
    source, target = pair.source.strip(), pair.target.strip()
    status = decisive(list(_row_statuses(pair)))
    if status is Status.FORBIDDEN:
        return Term(source, target, status, pair.language) if target else None
    if not source or not (target or _key(source)):  # such as a rule of dashes
        return None
    if not target and status is not Status.UNTRANSLATABLE and _awaits_translation(pair, status):
        return None
    is_marked = _key(target) in ("dnt", "donottranslate") and status_of(source) is None
    if not target or is_marked or status is Status.UNTRANSLATABLE:
        return Term(source, source, Status.UNTRANSLATABLE)
    return Term(source, target, status, pair.language)


def _awaits_translation(pair: RowPair, status: Status) -> bool:
    """Return whether an empty target is only missing: the term is new, or others translate it."""
    layout = _layout(tuple(pair.columns.header), pair.columns.source, pair.columns.target)
    others = {pair.cells[place].strip() for place in layout.other_languages}
    return status is Status.PROPOSED or bool(others - {"", pair.source.strip()})


def _row_statuses(pair: RowPair) -> Iterator[Status]:
    """Yield what each column says about the row's target. Raises UserError for an unknown value."""
    header = tuple(pair.columns.header)
    for place, heading in _layout(header, pair.columns.source, pair.columns.target).statuses:
        value = pair.cells[place].strip()
        row = f"Row {pair.number} of {pair.table} (“{(pair.source or pair.target).strip()[:40]}”)"
        if answers := _answers(heading):
            answer = _key(value) or value[:1]
            if answer in _TRUE or status_of(value) is status_of(heading) is not None:
                statuses = [answers[0]]
            elif answer in _FALSE:
                statuses = [answers[1]]
            elif not _key(value):
                continue
            else:
                raise UserError(
                    f"{row} has “{value[:60]}” under {header[place].strip()}, where yes or no is "
                    "expected. Give each forbidden or preferred term a row of its own."
                )
        else:
            statuses = statuses_in(value)
            if None in statuses and _STATUS_HEADING.fullmatch(heading):
                raise unknown_status(row, value)
            if None in statuses and not heading.startswith("flag"):
                continue  # prose, in which a word such as "deprecated" may be about anything
        yield from (status for status in statuses if status is not None)


def _answers(heading: str) -> tuple[Status | None, Status | None] | None:
    """Return what yes and no mean under this heading, or None if it asks no such question."""
    heading = heading.removeprefix("is")
    status = status_of(heading)
    return _QUESTIONS.get(heading, (status, None) if status in _YES_OR_NO else None)


class _Layout(NamedTuple):
    statuses: list[tuple[int, str]]  # each column about the target, and its heading's key
    other_languages: list[int]


@lru_cache(maxsize=64)
def _layout(header: tuple[str, ...], source: int, target: int) -> _Layout:
    """Return which columns give the target's status, and which hold terms of other languages.

    A status column is about the language that it names. Of several with one heading, each is about
    the language column before it.
    """
    layout, last_terms = _Layout([], []), target
    target_codes = languages_in(header[target]) if header else []
    for place, cell in enumerate(header):
        words = re.findall(r"[^\W\d_]+", cell)
        codes = [] if _answers(_key(cell)) else languages_in(cell) or languages_in("_".join(words))
        topic = [word for word in words if not (codes and _names_language(word, codes[0]))]
        heading = _key("".join(topic)).removeprefix("target")
        if place in (source, target):
            last_terms = place
        elif _answers(heading) or any(
            pattern.fullmatch(heading) for pattern in (_STATUS_HEADING, _REMARK_HEADING)
        ):
            if codes:
                is_relevant = not target_codes or _same_variety(codes[0], target_codes[0])
            else:
                is_relevant = header.count(cell) == 1 or last_terms == target
            if is_relevant and not heading.startswith("source"):
                layout.statuses.append((place, heading))
        elif codes and heading in ("", "term"):
            last_terms = place
            layout.other_languages.append(place)
    return layout


def _names_language(word: str, code: str) -> bool:
    """Return whether a word of a heading is part of the language's code or name."""
    is_subtag = word.casefold() in re.split("[-_@]", code.casefold())
    return is_subtag or (not is_code(word) and bool(languages_in(word)))


def _same_variety(code: str, other: str) -> bool:
    return same_language(code, other) and region_distance(other, code) != OTHER_REGION
