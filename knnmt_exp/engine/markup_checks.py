"""Checking that a translation keeps its source's placeholders, tags, code and brackets."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import regex

from knnmt_exp.engine.issues import Issue, Severity
from knnmt_exp.language.rules import length_in_letters
from knnmt_exp.placeholders.dialects import arguments_in, is_strftime
from knnmt_exp.placeholders.grammar import (
    ADDRESS,
    COUNT,
    LONG_OPTION,
    PLACEHOLDER,
    PROTECTED,
    STAND_IN,
    running_text,
)

LOST_PLACEHOLDER = Issue(Severity.FAULT, "placeholder", "a placeholder did not survive")
_NEVER_INVENTED = regex.compile(rf"{ADDRESS}|{LONG_OPTION}|-[a-zA-Z]|/[A-Za-z]\w*+/.*")
_COUNT_IN_COMPOUND = regex.compile(rf"(?:{COUNT.pattern})[- ]?-\p{{Lu}}")
_ELEMENT = regex.compile(r"<(/?)([\w:.-]++)[^>]*(?<!/)>")
# The FILE of --output=FILE is there to be translated.
_METAVARIABLE = regex.compile(r"\[?=(?:[^a-z\d]*+|[<\[{].*)\Z")
_IN_WORD, _GOES_ON = regex.compile(r"[A-Za-z\d_]"), regex.compile(r"[./=]?[A-Za-z\d_]")
_BRACKETS = {"(（": ")）", "[［": "]］"}


def markup_issues(source: str, translation: str, keeps_names: bool) -> Iterator[Issue]:
    """Yield what is lost, added or misplaced. Only `keeps_names` forbids transliterating a name."""
    if not _same_placeholders(source, translation):
        yield LOST_PLACEHOLDER
    yield from _protected_issues(source, translation, keeps_names)
    yield from _tag_issues(source, translation)
    if len(_COUNT_IN_COMPOUND.findall(translation)) > len(_COUNT_IN_COMPOUND.findall(source)):
        yield Issue(Severity.DOUBT, "count", "a count became part of a compound")
    if _is_balanced(source) and not _is_balanced(translation):
        yield Issue(Severity.DOUBT, "brackets", "its brackets differ")


def _same_placeholders(source: str, translation: str) -> bool:
    """Arguments and tags may move, as far as the program or the markup still reads them right."""
    if is_strftime(source):
        wanted, given = ([m[0] for m in PLACEHOLDER.finditer(t)] for t in (source, translation))
        return sorted(wanted) == sorted(given)
    return (
        Counter(arguments_in(source)) == Counter(arguments_in(translation))
        and STAND_IN.findall(source) == STAND_IN.findall(translation)
        and Counter(_tags_and_others(source)) == Counter(_tags_and_others(translation))
        and _nesting(source) == _nesting(translation)
        and not _strays(translation) - _strays(source)
    )


def _tags_and_others(text: str) -> list[str]:
    matches = (
        match for match in PLACEHOLDER.finditer(text) if match["tag"] or match["placeholder"]
    )
    return [match[0] for match in matches if match[0] != "%%"]


def _nesting(text: str) -> list[str]:
    """Return the tags that are left once each element that closes properly is taken out."""
    closed, left = set(regex.findall(r"</([\w:.-]++)", text)), list[str]()
    for tag in filter(None, map(_ELEMENT.fullmatch, _tags_and_others(text))):
        if tag[1] and left[-1:] == [tag[2]]:
            left.pop()
        elif tag[2] in closed:
            left.append(tag[1] + tag[2])
    return left


def _strays(text: str) -> Counter[str]:
    """Count what a format string would take for the start of a placeholder."""
    bare = PLACEHOLDER.sub("", text)
    is_printf = bare.count("%") < text.count("%")
    return Counter(regex.findall(r"[{}⟦⟧%]" if is_printf else r"[{}⟦⟧]", bare))


def _protected_issues(source: str, translation: str, keeps_names: bool) -> Iterator[Issue]:
    wanted, given = _protected_parts(source), _protected_parts(translation)
    for kind, part in wanted - given:
        is_lost = kind == "link" or _count_in(translation, part) < wanted[kind, part]
        if is_lost and (keeps_names or kind != "name"):
            shown = part if len(part) < 60 else f"{part[:60]}…"
            message = f"the {kind.replace('_', ' ')} {shown} did not survive"
            yield Issue(Severity.FAULT, kind, message)
            break
    for kind, part in wanted.keys() & given.keys():
        if given[kind, part] > wanted[kind, part] and kind != "name":
            yield Issue(Severity.DOUBT, "repeat", f"it repeats {part[:60]}")
    for _, part in (key for key in given if key not in wanted):
        if _NEVER_INVENTED.fullmatch(part) and not _count_in(source, part):
            yield Issue(Severity.FAULT, "added", f"the source lacks {part}")
            break


def _protected_parts(text: str) -> Counter[tuple[str, str]]:
    matches = (match for match in PROTECTED.finditer(text) if not PLACEHOLDER.fullmatch(match[0]))
    return Counter(
        (match.lastgroup or "", _METAVARIABLE.sub("", match[0]) if match["option"] else match[0])
        for match in matches
    )


def _count_in(text: str, part: str) -> int:
    """Count the part in the text, where it may have a prefix or an ending of that language."""
    return sum(
        not _IN_WORD.match(before[-1:]) and not _GOES_ON.match(after)
        for before, after in pairwise(text.split(part))
    )


def _tag_issues(source: str, translation: str) -> Iterator[Issue]:
    wanted, given = _tagged_spans(source), _tagged_spans(translation)
    for tags in wanted.keys() & given.keys():
        before, after = wanted[tags], given[tags]
        has_shrunk = length_in_letters(before) > 2.5 * length_in_letters(after) + 2
        if bool(before) != bool(after) or has_shrunk:
            yield Issue(Severity.DOUBT, "tags", "its tags may be misplaced")
        if before == after and before.islower() and len(before) > 3:
            yield Issue(
                Severity.DOUBT, "copy", "the text inside a tag is still in the source language"
            )


def _tagged_spans(text: str) -> dict[tuple[str, str], str]:
    """Return the words that each element or pair of inline tags encloses."""
    tags = (match for match in PLACEHOLDER.finditer(text) if match["tag"])
    return {
        (first[0], second[0]): " ".join(
            regex.findall(r"\w+", PROTECTED.sub("0", text[first.end() : second.start()]))
        )
        for first, second in pairwise(tags)
        if not first[0].startswith("</") and (first[0][0] != "<" or second[0].startswith("</"))
    }


def _is_balanced(text: str) -> bool:
    text = running_text(text)
    return all(
        sum(map(text.count, opening)) == sum(map(text.count, closing))
        for opening, closing in _BRACKETS.items()
    )
