"""Checking a translation against its source. Drafts and exact matches pass the same checks."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import regex

from knnmt_exp.engine.issues import Issue, Severity, worst
from knnmt_exp.engine.markup_checks import markup_issues
from knnmt_exp.engine.vocabulary import Vocabulary, plain_words
from knnmt_exp.formats.pair import Pair
from knnmt_exp.language import cldr
from knnmt_exp.language.identification import other_language
from knnmt_exp.language.numbers import Comparison, ambiguous_date
from knnmt_exp.language.numerals import NUMERAL
from knnmt_exp.language.rules import LanguagePair, length_in_letters, words_in
from knnmt_exp.language.units import lost_units
from knnmt_exp.placeholders.grammar import COUNT, PLACEHOLDER, PROTECTED, has_words, running_text

LIST_LENGTH = 5  # commas, from which a sentence counts as a list
_DIGIT = regex.compile(r"\d")
_PERCENT_FIRST = regex.compile(r"%(\d++(?:[.,]\d++)?)(?![$a-zA-Z.])|%(\d++)(?=\.(?!\w))")
_SIGN = regex.compile(r"[\p{No}\p{So}\p{Sc}\p{Sm}]")
_COMMA = regex.compile(r"[,;،؛、，；፣]")
_SENTENCE_BREAK = regex.compile(
    r"(?<=\w\w|[^\w\s.])(?:[.!?]\s++[\p{Pi}\p{Pf}„\"'¿¡]?[\p{Lu}\p{Lo}%]"
    r"|(?![.!?])\p{Sentence_Terminal}\W{0,3}\w)"
)
_LOWER_CASE_RUN = regex.compile(r"(?<![\w-])\p{Ll}++(?: \p{Ll}++\b)++")
_COUNT_BEFORE_WORD = regex.compile(rf"(?:{COUNT.pattern}) \p{{L}}")
_COUNT_AT_END = regex.compile(rf"\p{{Cased}} (?:{COUNT.pattern})\W?\Z")
_DOUBLED_WORD = regex.compile(r"(?<![\w=-])(\p{Cased}\p{Ll}++) \1(?![\w-])")


@dataclass(frozen=True)
class Checker:
    """The checks for one pair of languages. They do not know what words mean."""

    languages: LanguagePair
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    def worst_issue(self, source: str, translation: str) -> Issue:
        return worst(self.issues(source, translation))

    def issues(self, source: str, translation: str) -> Iterator[Issue]:
        source, translation = with_percent_last(source, translation)
        return chain(
            markup_issues(source, translation, keeps_names=self.languages.target.script == "Latn"),
            self.number_issues(source, translation),
            self._unit_and_sign_issues(source, translation),
            self.language_issues(source, translation),
            self.length_issues(source, translation),
            self._wording_issues(source, translation),
        )

    def number_issues(self, source: str, translation: str) -> Iterator[Issue]:
        if not _DIGIT.search(source + translation):
            return
        texts = [_without_arguments(text) for text in with_percent_last(source, translation)]
        comparison = Comparison(texts[0], texts[1], self.languages)
        is_lost, is_added = comparison.differences()
        if is_lost and is_added:
            yield Issue(Severity.FAULT, "number", "a number changed")
        elif is_lost or is_added:
            message = "a number is missing" if is_lost else "a number was added"
            yield Issue(Severity.FAULT, "count_of_numbers", message)
        if comparison.has_changed_unit():
            yield Issue(Severity.FAULT, "unit", "a unit changed")
        if date := ambiguous_date(texts[0], self.languages.source):
            mend = "name a region in data.src, as in en-US or en-GB"
            yield Issue(Severity.REMARK, "date", f"{date} was read month first ({mend})")

    def _unit_and_sign_issues(self, source: str, translation: str) -> Iterator[Issue]:
        source_rules, target_rules = self.languages
        source, translation = (PLACEHOLDER.sub("0", text) for text in (source, translation))
        if lost_units(source, source_rules, translation, target_rules):
            yield Issue(Severity.FAULT, "unit", "a unit changed")
        for unit in lost_units(translation, target_rules, source, source_rules):
            yield Issue(Severity.FAULT, "unit", f"the source lacks the unit {unit}")
        for sign in _signs(NUMERAL.sub("", source)) - _signs(translation):
            kind = unicodedata.category(sign)
            if not (
                kind == "Sc" and cldr.words_for_currency(sign, target_rules).search(translation)
            ):
                # A sign such as + or < may rightly have become words.
                severity = Severity.DOUBT if kind == "Sm" else Severity.FAULT
                yield Issue(severity, "sign", f"the sign {sign} did not survive")

    def language_issues(self, source: str, translation: str) -> Iterator[Issue]:
        """Yield an issue if the translation is in the source's language, or in a third one."""
        source_text, text = running_text(source), running_text(translation)
        if plain_words(source) == plain_words(translation):
            yield from self._copy_issues(source, translation)
            return
        copied = set(words_in(source_text.casefold()))
        own_words = " ".join(word for word in words_in(text) if word.casefold() not in copied)
        if language := other_language(own_words, self.languages.target):
            yield Issue(Severity.FAULT, "language", f"it seems to be in {language}")
        if len(copied.intersection(words_in(text))) < 2:
            return
        for run in sorted(_runs(source, 3) & _runs(translation, 3)):
            if any(map(self._is_source_word, run)):
                yield Issue(Severity.DOUBT, "copy", "some of it is still in the source language")
        for run in sorted(_runs(source, 2) & _runs(translation, 2)):
            if min(map(len, run)) > 3 and not all(map(self.vocabulary.in_targets, run)):
                yield Issue(Severity.REMARK, "copy", f"“{' '.join(run)}” is as in the source")

    def _copy_issues(self, source: str, translation: str) -> Iterator[Issue]:
        """Names and loan words may well stay, so a copy needs a sign that it is neither."""
        words, runs = plain_words(source), _runs(source, 2) & _runs(translation, 2)
        known = [word for word in words if self._is_source_word(word)]
        message = "it is the same as its source"
        if len(words) > 3 and runs and known:
            yield Issue(Severity.FAULT, "copy", "it is still in the source language")
        elif len(words) > 1 and (runs or 2 * len(known) > len(words)):
            yield Issue(Severity.DOUBT, "copy", message)
        elif len(words) == 1 and self._is_translated_elsewhere(words[0]) and not source.isupper():
            yield Issue(Severity.REMARK, "copy", message)
        elif any(map(self._is_no_name, words_in(running_text(translation)))):
            yield Issue(Severity.DOUBT, "copy", message)

    def _is_translated_elsewhere(self, word: str) -> bool:
        """The lists of stop words have loans such as "homepage", so alone they prove too little."""
        source, target = self.languages
        has_evidence = self.vocabulary.in_sources(word) or source.script != target.script
        return len(word) > 2 and has_evidence and self._is_source_word(word)

    def _is_no_name(self, word: str) -> bool:
        return len(word) > 5 and word.islower() and not self.vocabulary.in_targets(word)

    def _is_source_word(self, word: str) -> bool:
        """Return whether the word belongs to the source language and not to the target's."""
        source, target = self.languages
        if word in target.stop_words or self.vocabulary.in_targets(word):
            return False
        return word in source.stop_words or self.vocabulary.in_sources(word)

    def length_issues(self, source: str, translation: str) -> Iterator[Issue]:
        wanted, given = length_in_letters(source), length_in_letters(translation)
        breaks, given_breaks = (len(_SENTENCE_BREAK.findall(t)) for t in (source, translation))
        if wanted > 4 * given + 20 or (
            has_words(source) and not words_in(running_text(translation))
        ):
            yield Issue(Severity.FAULT, "dropped", "most of it is missing")
        # Models that were trained on Europarl begin a speech with a code such as (DE).
        is_speech = regex.match(r"\W*\([A-Z]{2}\)", translation) and "(" not in source
        if given > 3 * wanted + 20 or is_speech:
            yield Issue(Severity.FAULT, "invented", "most of it is invented")
        has_stops = bool(self.languages.target.mark("stop"))
        lost_sentence = breaks > given_breaks and has_stops and given < 1.1 * wanted
        if (
            wanted > 1.6 * given + 10
            or lost_sentence
            or (has_stops and _lost_items(source, translation))
        ):
            yield Issue(Severity.DOUBT, "dropped", "some of it may be missing")
        if given > (1.4 if given_breaks > breaks else 2) * wanted + 15:
            yield Issue(Severity.DOUBT, "invented", "some of it may be invented")

    def _wording_issues(self, source: str, translation: str) -> Iterator[Issue]:
        doubled = {word.lower() for word in _DOUBLED_WORD.findall(translation)}
        if doubled - self.languages.target.doubled_words and not _DOUBLED_WORD.search(source):
            yield Issue(Severity.DOUBT, "repeat", "it repeats a word")
        is_label = _COUNT_AT_END.search(translation) and not self.languages.target.joins_words
        if is_label and _COUNT_BEFORE_WORD.match(source):
            yield Issue(Severity.DOUBT, "count", "its count reads as a label's number")

    def echoes(self, source: str, draft: str, similar: Iterable[Pair]) -> bool:
        """Return whether the draft is a stored translation whose source says something else."""
        fillers, words = self.languages.source.fillers, plain_words(draft)
        twins = [
            set(plain_words(pair.source)) - fillers
            for pair in similar
            if pair.source and plain_words(pair.target) == words
        ]
        return bool(twins) and set(plain_words(source)) - fillers not in twins


def with_percent_last(source: str, translation: str) -> tuple[str, str]:
    """Return both with Turkish's %50 as 50% where the other has that, lest it be an argument."""

    def turned(text: str, other: str) -> str:
        if "%" not in text:
            return text
        percentages = {
            n.replace(",", ".") for n in regex.findall(r"(?<![\d.,%])([\d.,]++)\s?%", other)
        }
        return _PERCENT_FIRST.sub(
            lambda m: f"{m[0][1:]}%" if m[0][1:].replace(",", ".") in percentages else m[0], text
        )

    return turned(source, translation), turned(translation, source)


def _without_arguments(text: str) -> str:
    """$2 stays, since it may be a price."""
    return PLACEHOLDER.sub(
        lambda match: match[0] if match[0][1:].isdigit() and match[0][0] == "$" else " ", text
    )


def _signs(text: str) -> Counter[str]:
    """Full-width forms count as the signs that they stand for."""
    narrow = regex.sub(r"[！-～]", lambda wide: chr(ord(wide[0]) - 0xFEE0), text)
    return Counter(_SIGN.findall(narrow.replace("->", "→")))


def _lost_items(source: str, translation: str) -> bool:
    """Return whether a list has lost some of its items, by the count of its commas."""
    wanted, given = (len(_COMMA.findall(running_text(text))) for text in (source, translation))
    is_dense = wanted >= LIST_LENGTH and len(source) < 30 * wanted
    return is_dense and given < wanted - 1


def _runs(text: str, length: int) -> set[tuple[str, ...]]:
    """Return each run of so many words that are in lower case, and so hardly a name."""
    runs = _LOWER_CASE_RUN.findall(PROTECTED.sub("\0", text))
    return {
        tuple(run[start : start + length])
        for run in map(str.split, runs)
        for start in range(len(run) - length + 1)
    }
