"""Exact matches: across tag styles, accelerators, capitals, line breaks and a final colon."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import regex

from knnmt_exp.engine.entities import Entities
from knnmt_exp.engine.icu import general_forms
from knnmt_exp.engine.labels import Accelerator, is_in_capitals, split_accelerator, without_marker
from knnmt_exp.engine.layout import rewrapped
from knnmt_exp.engine.repairs import with_ending
from knnmt_exp.formats.pair import Pair, Segment, normalised
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.memory.history import Stored
from knnmt_exp.placeholders.dialects import argument_names, same_arguments
from knnmt_exp.placeholders.grammar import PLACEHOLDER, STAND_IN, outside

_LINE_BREAK = regex.compile(r"(?<![ \t])[ \t]*+\r?\n\s*+")
_MARKUP = regex.compile(r"⟦|</|<(?:br|hr|p|li)>|.*(?:=|/>$)", regex.S)
_JAVA_ARGUMENT = regex.compile(r"\{\d")
MAX_ACRONYM = 3  # letters; a word of two in capitals is always taken for one
_ANY = ...  # in a key, for any context or any plural slot


class Match(NamedTuple):
    """A stored translation, adapted to the source that was asked for."""

    text: str
    pair: Pair
    was_added: bool  # after its store was built
    may_be_acronym: bool  # as WHO is, which matched "Who"
    has_rivals: bool = False  # other contexts have other translations, and none is the segment's


@dataclass(frozen=True)
class _Source:
    """Two sources match if their `words` are equal."""

    text: str
    words: tuple[str, ...]  # what lies between its codes
    codes: list[str]
    accelerator: Accelerator | None


@dataclass
class _Candidates:
    """The matches for one source. The best for each context and plural slot is kept ready."""

    _best: dict[Hashable, tuple[tuple[int, ...], Match]] = field(default_factory=dict)
    _wordings: set[str] = field(default_factory=set)

    def add(self, match: Match, likeness: tuple[int, ...], only_for_its_slot: bool) -> None:
        """Take a match that is newer than those before it."""
        rank, pair = (*likeness, not match.pair.context), match.pair
        self._wordings.add(match.text)
        for context in (pair.context, _ANY):
            for slot in (pair.plural,) if only_for_its_slot else (pair.plural, _ANY):
                if (context, slot) not in self._best or rank >= self._best[context, slot][0]:
                    self._best[context, slot] = rank, match

    def best_for(self, segment: Segment) -> Match | None:
        keys = ((c, slot) for c in (segment.context, _ANY) for slot in (segment.plural, _ANY))
        match = next((self._best[key][1] for key in keys if key in self._best), None)
        if match and match.pair.context not in ("", segment.context):
            return match._replace(has_rivals=len(self._wordings) > 1)
        return match


class Matcher:
    """Finds exact matches in one snapshot of the memory."""

    def __init__(
        self,
        lookup: Callable[[str], Sequence[Stored]],
        is_word: Callable[[str], bool],
        languages: LanguagePair,
    ) -> None:
        """`lookup` gives the stored pairs with a source's match key, oldest first."""
        self._lookup, self._is_word, self._languages = lookup, is_word, languages
        self._candidates: dict[str, _Candidates] = {}

    def best(self, segment: Segment) -> Match | None:
        """Return the best match by context, then plural slot, likeness and age."""
        if segment.text not in self._candidates:
            self._candidates[segment.text] = self._candidates_for(segment.text)
        return self._candidates[segment.text].best_for(segment)

    def _candidates_for(self, text: str) -> _Candidates:
        candidates, stored = _Candidates(), self._lookup(text)
        if not stored:
            return candidates
        wanted = self._parsed(text)
        # A later addition beats an earlier pair whose source differs only in its codes.
        editions = groupby(stored, lambda entry: entry.edition)
        for age, (_, entries) in enumerate(editions):
            for entry in entries:
                self._consider(entry, age, wanted, candidates)
        return candidates

    def _consider(self, entry: Stored, age: int, wanted: _Source, candidates: _Candidates) -> None:
        """Add the pair to the candidates, in the first of its spellings that matches."""
        for source, target in _spellings_of(entry.pair):
            given = self._parsed(source)
            in_capitals = given.words != wanted.words and self._is_capitals_of(wanted, given)
            fits = same_arguments(*general_forms(source, target))
            # A plural form may leave out its number, as "one file" does.
            if (given.words == wanted.words or in_capitals) and (
                fits or entry.pair.plural is not None
            ):
                if in_capitals:
                    target = outside(target, self._languages.target.upper)
                if adapted := self._adapted(target, given, wanted):
                    is_short = in_capitals and len("".join(wanted.words)) <= MAX_ACRONYM
                    match = Match(adapted, entry.pair, entry.edition > 0, is_short)
                    ending_of = self._languages.source.ending_of
                    same_ending = ending_of(source) == ending_of(wanted.text)
                    same_text = normalised(source) == normalised(wanted.text)
                    likeness = not in_capitals, same_ending, age, same_text
                    candidates.add(match, likeness, only_for_its_slot=not fits)
                return

    def _parsed(self, text: str) -> _Source:
        rules = self._languages.source
        bare, accelerator = split_accelerator(normalised(text), self._is_word)
        if rules.ending_of(bare) in ("colon", "ellipsis"):
            bare = rules.split_ending(bare)[0]
        between, codes = _split_at_codes(bare)
        return _Source(text, tuple(between), codes, accelerator)

    def _is_capitals_of(self, wanted: _Source, given: _Source) -> bool:
        capitals = tuple(map(self._languages.source.upper, given.words))
        is_word = len("".join(wanted.words)) >= MAX_ACRONYM
        return is_word and is_in_capitals(wanted.text) and capitals == wanted.words

    def _adapted(self, target: str, given: _Source, wanted: _Source) -> str:
        """Return the translation of `given` with what `wanted` has instead. Empty if it cannot."""
        if given.accelerator != wanted.accelerator and given.accelerator:
            target = without_marker(target, given.accelerator.marker)
        if given.codes != wanted.codes and not (
            target := _recoded(target, given.codes, wanted.codes)
        ):
            return ""
        if _JAVA_ARGUMENT.search(given.text) and not _JAVA_ARGUMENT.search(wanted.text):
            target = target.replace("''", "'")
        source_rules, target_rules = self._languages
        if source_rules.split_ending(given.text)[1] != source_rules.split_ending(wanted.text)[1]:
            if target_rules.ending_of(target) in ("colon", "ellipsis"):
                target = target_rules.split_ending(target)[0]
            # The stop of a translation whose source has none belongs to an abbreviation.
            is_short_form = target.endswith(".") and not source_rules.ending_of(given.text)
            guard = "\0" if is_short_form else ""
            target = with_ending(wanted.text, target + guard, self._languages).replace("\0", "")
        if given.accelerator != wanted.accelerator and wanted.accelerator:
            target = wanted.accelerator.put_in(target, target_rules)
        if _LINE_BREAK.findall(given.text) != _LINE_BREAK.findall(wanted.text):
            lines, breaks = _LINE_BREAK.split(wanted.text), _LINE_BREAK.findall(wanted.text)
            target = rewrapped(_LINE_BREAK.sub(" ", target), lines, breaks)
        return target


def _spellings_of(pair: Pair) -> list[tuple[str, str]]:
    """Return the pair with its inline tags, without them, and with its entities read."""
    spellings = [(pair.tagged_source, pair.tagged_target), pair[:2]]
    spellings += [(Entities(s).text, Entities(t).text) for s, t in spellings if "&" in s]
    return [(source.strip(), target.strip()) for source, target in spellings if source]


def _split_at_codes(text: str) -> tuple[list[str], list[str]]:
    """Return what lies between the codes, and the codes.

    A code is an argument or markup. <Enter>, with no end tag, is a word in brackets.
    """
    words, codes, done = [], [], 0
    closed = set(regex.findall(r"</([\w:.-]++)", text))
    for match in PLACEHOLDER.finditer(text):
        is_markup = match["tag"] and (_MARKUP.match(match[0]) or match[0][1:-1] in closed)
        if is_markup or match["by_order"] or match["by_name"]:
            words.append(text[done : match.start()])
            codes.append(match[0])
            done = match.end()
    return [*words, text[done:]], codes


def _recoded(target: str, stored: list[str], wanted: list[str]) -> str:
    """Return the target with the wanted codes in the place of the stored source's.

    It is empty if a code has no counterpart, or if arguments that go by order would change places.
    """
    places = defaultdict(list)
    for place, name in reversed(list(enumerate(argument_names(stored)))):
        places[name].append(place)
    (first, *words), codes = _split_at_codes(target)
    names = argument_names(codes)
    if sorted(names) != sorted(argument_names(stored)):
        return ""
    order = [places[name].pop() for name in names]
    new = [c if stored[n] == wanted[n] else wanted[n] for c, n in zip(codes, order, strict=True)]
    wanted_names = argument_names(wanted)
    unnumbered = [n for n, name in zip(order, names, strict=True) if name != stored[n]]
    hidden = [n for n in unnumbered if STAND_IN.match(wanted[n])]
    if argument_names(new) != [wanted_names[place] for place in order] or hidden != sorted(hidden):
        return ""
    return first + "".join(code + after for code, after in zip(new, words, strict=True))
