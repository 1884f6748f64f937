"""What CLDR says of how a language writes numbers, times, dates and units."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import regex
from babel import Locale

from knnmt_exp.language.rules import Rules

_NEVER = "(?!)"
_AFTERNOON = ("pm", "afternoon", "evening", "night")
_MORNING = ("am", "morning")


@lru_cache(maxsize=64)
def separators(rules: Rules) -> tuple[str, str]:
    """Return the decimal and the grouping separator. Both are empty for an unknown language."""
    if rules.locale is None:
        return "", ""
    symbols = rules.locale.number_symbols["latn"]
    return symbols["decimal"], symbols["group"]


@lru_cache(maxsize=64)
def multipliers(rules: Rules) -> tuple[tuple[str, int], ...]:
    """Return each word such as "million", in lower case, with its value. The longest come first."""
    words = set()
    for forms in rules.locale.compact_decimal_formats.values() if rules.locale else ():
        for size, pattern in (item for form in forms.values() for item in form.items()):
            digits, _, word = pattern.pattern.partition(";")[0].rpartition("0")
            if word != pattern.pattern and (word := word.replace("'", "").strip(". \u00a0")):
                words.add((word.casefold(), int(size) // 10 ** digits.count("0")))
    return tuple(sorted(words, key=lambda item: (-len(item[0]), item)))


def has_24_hours(rules: Rules) -> bool:
    return rules.locale is not None and "H" in rules.locale.time_formats["short"].pattern


def is_english_period(marker: str, rules: Rules) -> bool:
    """Return whether it is an English am or pm, in a language that counts 24 hours instead."""
    marker = "".join(marker.split())
    has_own_dotted = any("m." in name for name in _day_periods(rules, ("pm",)))
    return marker.isascii() and has_24_hours(rules) and not (has_own_dotted and "." in marker)


def _day_periods(rules: Rules, kinds: tuple[str, ...]) -> set[str]:
    """Return the names of these periods of the day, in every width."""
    contexts = rules.locale.day_periods.values() if rules.locale else ()
    return {
        name
        for context in contexts
        for width in context.values()
        for period, name in width.items()
        if period.startswith(kinds) and not (name.isascii() and len(name) < 2)
    }


@lru_cache(maxsize=64)
def afternoon_words(rules: Rules) -> regex.Pattern[str]:
    """Return a pattern for the words that may put an hour after noon, such as "abends"."""
    return _any_word(_day_periods(rules, _AFTERNOON) | {"pm", "p.m"}, rules)


@lru_cache(maxsize=64)
def words_for_hour(hour: int, rules: Rules) -> regex.Pattern[str]:
    """Return a pattern for the names of noon or of midnight, if the hour is one of them."""
    kind = {0: "midnight", 12: "noon"}.get(hour)
    return _any_word(_day_periods(rules, (kind,)) if kind else set(), rules)


@lru_cache(maxsize=64)
def morning_words(rules: Rules) -> regex.Pattern[str]:
    """Return a pattern for the words that put an hour before noon, such as "morgens"."""
    return _any_word({name for name in _day_periods(rules, _MORNING) if len(name) > 2}, rules)


@lru_cache(maxsize=64)
def am_or_pm(rules: Rules) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """Return patterns for am or pm just before an hour and just after it.

    The group `pm` tells them apart.
    """
    am, pm = (
        _alternatives(name for name in _day_periods(rules, (kind,)) if not name.isascii())
        for kind in ("am", "pm")
    )
    bare_am = "AM" if rules.has_word_am else "(?i:am)"
    dotted = r"\.\s?m(?:\.(?!\s*$)|\b)"  # the stop of a final "p.m." ends the sentence too
    after = rf"\s?(?:{am}|{bare_am}|(?i:a{dotted})|(?P<pm>{pm}|(?i:pm|p{dotted})))(?![\p{{L}}\d])"
    leads = rules.locale is not None and _period_leads(rules.locale.datetime_skeletons["hm"])
    before = rf"(?r)(?:{am}|(?P<pm>{pm}))\s?" if leads else f"(?P<pm>{_NEVER})"
    return regex.compile(before), regex.compile(after)


def _period_leads(time_format: Any) -> bool:
    return bool(re.match("[aB]", time_format.pattern))


@lru_cache(maxsize=64)
def date_order(rules: Rules) -> str:
    """Return the order of a numeric date's fields, such as `dmy`. Empty if it is unknown."""
    fields = re.findall("[dmy]", re.sub("'.*?'", "", date_pattern(rules)).lower())
    return "".join(dict.fromkeys(fields))


def date_pattern(rules: Rules) -> str:
    """Return the pattern of a short numeric date, such as `dd.MM.yy`. Empty if it is unknown."""
    return rules.locale.date_formats["short"].pattern if rules.locale else ""


@lru_cache(maxsize=1_024)
def words_for_number(number: int, rules: Rules) -> regex.Pattern[str]:
    """Return a pattern for the number in words: cardinal, ordinal, or the name of that month."""
    from unicode_rbnf import FormatPurpose

    words: set[str] = set()
    if speller := _speller(rules.code):
        for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
            with suppress(Exception):  # it has its own errors for each rule that a language lacks
                words.update(speller.format_number(number, purpose).text_by_ruleset.values())
    if rules.locale and 1 <= number <= 12:
        months = rules.locale.months.values()
        words.update(names[width][number] for names in months for width in ("wide", "abbreviated"))
    return _any_word({word.replace("\u00ad", "").rstrip(".") for word in words}, rules)


@lru_cache(maxsize=16)
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    code = "no" if language == "nb" else language
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


@lru_cache(maxsize=1_024)
def words_for_unit(unit: str, rules: Rules) -> regex.Pattern[str]:
    """Return a pattern for the names and symbols of a CLDR unit, such as `mass-milligram`."""
    return _any_word(unit_names(unit, rules), rules)


def unit_names(unit: str, rules: Rules) -> set[str]:
    """Return a CLDR unit's names and symbols, in every width and plural form."""
    # Babel's public functions give one form at a time, and fall back to English.
    lengths = rules.locale._data["unit_patterns"].get(unit, {}) if rules.locale else {}
    forms = (
        form for patterns in lengths.values() for kind, form in patterns.items() if kind != "per"
    )
    return {" ".join(form.replace("{0}", "").split()) for form in forms} - {""}


@lru_cache(maxsize=256)
def words_for_currency(sign: str, rules: Rules) -> regex.Pattern[str]:
    """Return a pattern for the codes and the words of the currencies that have this sign."""
    codes = [code for code, its in Locale("en").currency_symbols.items() if its.endswith(sign)]
    names = [rules.locale.currencies.get(code, "") for code in codes] if rules.locale else []
    words = {word for name in names for word in regex.findall(r"[\p{L}\p{M}]{2,}", name)}
    return _any_word({*codes, *words}, rules)


@lru_cache(maxsize=64)
def names_in(rules: Rules) -> frozenset[str]:
    """Return its names of months, days, languages and countries, in the case that it gives them."""
    if (locale := rules.locale) is None:
        return frozenset()
    calendar = (*locale.months.values(), *locale.days.values())
    dates = (name for widths in calendar for names in widths.values() for name in names.values())
    names = (*dates, *locale.languages.values(), *locale.territories.values())
    return frozenset(name.rstrip(".") for name in names)


def _any_word(words: set[str], rules: Rules) -> regex.Pattern[str]:
    """A long word may be inflected. Where words run together, any place will do."""
    words = words - {""}
    if rules.joins_words:
        return regex.compile(_alternatives(words), regex.I)
    stems = _alternatives(word[:-1] for word in words if len(word) > 4)
    letter = r"[\p{L}\p{M}]"
    return regex.compile(rf"(?<!{letter})(?:{stems}|{_alternatives(words)}(?!{letter}))", regex.I)


def _alternatives(words: Iterable[str]) -> str:
    longest_first = sorted(words, key=lambda word: (-len(word), word))
    escaped = (r"\s?".join(map(regex.escape, word.split())) for word in longest_first)
    return f"(?:{'|'.join(escaped) or _NEVER})"
