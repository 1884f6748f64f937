"""Finding the numbers, times and dates in a text, and what each may mean in its locale."""

import unicodedata
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import regex

from knnmt_exp.language import cldr
from knnmt_exp.language.rules import Rules

MAX_DIGITS = 40  # a longer run is an identifier, which has no value
PERIOD_WITHIN = 18  # characters between an hour and a word such as "evening"
_SPACES = " \u00a0\u202f\u2009"
_LATIN_SEPARATORS = str.maketrans("٫٬．：∶／−’", ".,.::/-'")
NUMERAL = regex.compile(
    r"(?P<date>\d{4}(?P<cut>[-/.])\d\d?(?P=cut)\d\d?|\d\d?(?P<cut>[-/.])\d\d?(?P=cut)\d{4}"
    r"|\d\d?/\d\d?/\d\d|\d\d(?P<short_cut>[-.])\d\d(?P=short_cut)\d\d)(?![-/.]?\d)"
    r"|(?<![^\s(])\.\d++(?![.,]?\d)"
    rf"|(?:(?<![^\s(\[=:])[-−])?\d++(?:[.,:'’٫٬．：∶]\d++|[{_SPACES}]\d{{3}}(?!\d))*+"
)
_CLOCK = regex.compile(r"([01]?\d|2[0-4])(?:[:.]([0-5]\d)(?::([0-5]\d))?)?")


class Time(NamedTuple):
    hour: int
    minute: int = 0
    second: int = 0


Value = Decimal | Time | date


class Numeral(NamedTuple):
    """A number, time or date as it stands in a text."""

    start: int
    end: int
    text: str  # with ASCII digits, and without any am or pm
    values: frozenset[Value]  # all that it may mean; none for a version such as 1.2.3
    is_local: bool = True  # whether it is written as its locale writes it
    time: Time | None = None  # if am or pm, which `start` and `end` then include, makes it one
    number: Decimal | None = None  # as it is written, without a word such as "million" after it

    @property
    def parts(self) -> list[int]:
        """Each run of digits."""
        return [int(part) for part in regex.findall(rf"\d{{1,{MAX_DIGITS}}}", self.text)]

    @property
    def date(self) -> date | None:
        return next((value for value in self.values if isinstance(value, date)), None)


def numerals_in(text: str, rules: Rules) -> list[Numeral]:
    """Return the text's numerals in order, whatever script their digits are in."""
    numerals: list[Numeral] = []
    for numeral in (_read(match, text, rules) for match in NUMERAL.finditer(text)):
        if numerals and rules.joins_words and numerals[-1].end + 1 == numeral.start:
            numeral = _continued(numerals, numeral)
        numerals.append(numeral)
    return numerals


def _continued(numerals: list[Numeral], rest: Numeral) -> Numeral:
    """Join the two parts of a number such as 1万5000, taking the first off the list."""
    first = numerals[-1]
    large, small = (max(filter(_is_number, n.values), default=None) for n in (first, rest))
    if not (isinstance(large, Decimal) and isinstance(small, Decimal)) or large == first.number:
        return rest
    numerals.pop()
    return Numeral(first.start, rest.end, f"{large + small}", frozenset({large + small}))


def _is_number(value: Value) -> bool:
    return isinstance(value, Decimal)


def _read(match: regex.Match[str], text: str, rules: Rules) -> Numeral:
    start, end = match.span()
    written = "".join(str(unicodedata.decimal(c, c)) for c in match[0]).translate(_LATIN_SEPARATORS)
    if len(written) > MAX_DIGITS:
        return Numeral(start, end, written, frozenset())
    if match["short_cut"] and match["short_cut"] not in cldr.date_pattern(rules):
        return Numeral(start, end, written, frozenset())  # a version
    if match["date"]:
        return _read_date(Numeral(start, end, written, frozenset()), rules)
    values: set[Value] = set()
    if clock := _CLOCK.fullmatch(written):
        time = Time(int(clock[1]) % 24, int(clock[2] or 0), int(clock[3] or 0))
        if 1 <= int(clock[1]) <= 12 and (marked := _with_am_or_pm(match, written, time, rules)):
            return marked
        values.add(time)
        if time.hour < 12 and _may_be_after_noon(time.hour, text, start, end, rules):
            values.add(time._replace(hour=time.hour + 12))
    # The Arabic separators mean the same in every locale.
    is_arabic = bool(regex.search("[٫٬]", match[0]))
    local = _number(written, *((".", ",") if is_arabic else cldr.separators(rules)))
    numbers = {local} if local is not None else {_number(written, *pair) for pair in (".,", ",.")}
    readings = [number for number in numbers if number is not None]
    factor, is_sure = _multiplier(text, end, rules)
    values = set() if is_sure else values | set(readings)
    values |= {number * factor for number in readings}
    number = min(readings, default=None)
    return Numeral(start, end, written, frozenset(values), local is not None, number=number)


def _may_be_after_noon(hour: int, text: str, start: int, end: int, rules: Rules) -> bool:
    """Return whether a word such as "evening" is about this hour, and not about another one.

    In "9 to 11 pm" both hours are in the evening, and in "9 to 5 pm" only the second is.
    """
    before = regex.sub(
        r"(?s).*\d\s?(?i:[ap]\.?m)?", "", text[max(0, start - PERIOD_WITHIN) : start]
    )
    after = text[end : end + PERIOD_WITHIN]
    if (later := regex.search(r"\d++", after)) and not hour < int(later[0]) < 12:
        is_minute = later.start() < 3 and int(later[0]) < 60 and rules.joins_words
        after = after if is_minute else after[: later.start()]
    return bool(cldr.afternoon_words(rules).search(f"{before} 0{after}"))


def _number(written: str, decimal: str, group: str) -> Decimal | None:
    """Return its value with these separators. Spaces and apostrophes group digits everywhere."""
    whole, has_fraction, fraction = written.partition(decimal) if decimal else (written, "", "")
    groups = regex.split(f"[{regex.escape(group)}{_SPACES}']", whole or "0")
    grouped = r"-?\d+|-?[1-9]\d{0,2}(?: \d{3})+|-?[1-9]\d?(?: \d\d)+ \d{3}"  # the last is India's
    if not regex.fullmatch(grouped, " ".join(groups)) or (has_fraction and not fraction.isdigit()):
        return None
    return Decimal(f"{''.join(groups)}.{fraction}")


def _multiplier(text: str, end: int, rules: Rules) -> tuple[int, bool]:
    """Return the factor that the next word gives a number, and whether that is its only meaning.

    So "10 million" equals "1000万". A letter such as k, or a word such as "mille", may be a unit.
    """
    following = text[end : end + 20].lstrip().casefold()
    for word, factor in cldr.multipliers(rules):
        stem, max_ending = (word[:-1], 3) if len(word) > 5 else (word, 0)
        if following.startswith(stem):
            ending = regex.match(r"[\p{L}\p{M}]*+", following[len(stem) :])
            if rules.joins_words or (ending and len(ending[0]) <= max_ending):
                return factor, factor >= 10**6 and len(word) > 2
    return 1, False


def _with_am_or_pm(
    match: regex.Match[str], written: str, time: Time, rules: Rules
) -> Numeral | None:
    text, (start, end) = match.string, match.span()
    before, after = cldr.am_or_pm(rules)
    marker = after.match(text, end) or before.match(text, max(0, start - PERIOD_WITHIN), start)
    if not marker:
        return None
    time = time._replace(hour=time.hour % 12 + (12 if marker["pm"] else 0))
    is_local = not cldr.is_english_period(marker[0], rules)
    span = min(start, marker.start()), max(end, marker.end())
    return Numeral(*span, written, frozenset({time}), is_local, time)


def _read_date(numeral: Numeral, rules: Rules) -> Numeral:
    """The locale's order of fields is tried first. A year that comes first is never ambiguous."""
    parts, local_order = numeral.parts, cldr.date_order(rules)
    orders = ["ymd"] if parts[0] > 31 else [local_order, "dmy", "mdy"]
    for order in filter(None, orders):
        year, month, day = (parts[order.index(field)] for field in "ymd")
        with suppress(ValueError):
            value = date(year + 2000 if year < 100 else year, month, day)
            return numeral._replace(values=frozenset({value}), is_local=order == orders[0])
    return numeral
