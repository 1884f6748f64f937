"""Finding the numbers, times and dates in a text, and what each may mean in its locale."""

import unicodedata
from collections.abc import Iterator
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
    r"|\d\d?/\d\d?/\d\d)(?![-/.]?\d)"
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

    @property
    def digits(self) -> str:
        return "".join(filter(str.isdigit, self.text))

    @property
    def parts(self) -> list[int]:
        """Each run of digits."""
        return [int(part) for part in regex.findall(rf"\d{{1,{MAX_DIGITS}}}", self.text)]

    @property
    def number(self) -> Decimal | None:
        """Its value as a number. That is the smallest, where it has several."""
        return min((value for value in self.values if isinstance(value, Decimal)), default=None)

    @property
    def date(self) -> date | None:
        return next((value for value in self.values if isinstance(value, date)), None)


def numerals_in(text: str, rules: Rules) -> list[Numeral]:
    """Return the text's numerals in order, whatever script their digits are in."""
    return [_read(match, text, rules) for match in NUMERAL.finditer(text)]


def _read(match: regex.Match[str], text: str, rules: Rules) -> Numeral:
    start, end = match.span()
    written = "".join(str(unicodedata.decimal(c, c)) for c in match[0]).translate(_LATIN_SEPARATORS)
    if len(written) > MAX_DIGITS:
        return Numeral(start, end, written, frozenset())
    if match["date"]:
        return _read_date(Numeral(start, end, written, frozenset()), rules)
    values: set[Value] = set()
    if clock := _CLOCK.fullmatch(written):
        time = Time(int(clock[1]) % 24, int(clock[2] or 0), int(clock[3] or 0))
        if 1 <= int(clock[1]) <= 12 and (marked := _with_am_or_pm(match, written, time, rules)):
            return marked
        values.add(time)
        around = text[max(0, start - PERIOD_WITHIN) : end + PERIOD_WITHIN]
        if time.hour < 12 and cldr.afternoon_words(rules).search(around):
            values.add(time._replace(hour=time.hour + 12))
    # The Arabic separators mean the same in every locale.
    is_arabic = bool(regex.search("[٫٬]", match[0]))
    local = _number(written, *((".", ",") if is_arabic else cldr.separators(rules)))
    numbers = {local} if local is not None else {_number(written, *pair) for pair in (".,", ",.")}
    for number in numbers - {None}:
        assert number is not None
        values |= {number, *_scaled(number, text, end, rules)}
    return Numeral(start, end, written, frozenset(values), is_local=local is not None)


def _number(written: str, decimal: str, group: str) -> Decimal | None:
    """Return its value with these separators. Spaces and apostrophes group digits everywhere."""
    whole, has_fraction, fraction = written.partition(decimal) if decimal else (written, "", "")
    groups = regex.split(f"[{regex.escape(group)}{_SPACES}']", whole)
    grouped = r"-?\d+|-?[1-9]\d{0,2}(?: \d{3})+|-?[1-9]\d?(?: \d\d)+ \d{3}"  # the last is India's
    if not regex.fullmatch(grouped, " ".join(groups)) or (has_fraction and not fraction.isdigit()):
        return None
    return Decimal(f"{''.join(groups)}.{fraction}")


def _scaled(number: Decimal, text: str, end: int, rules: Rules) -> Iterator[Decimal]:
    """Yield its value with the word after it, so that "10 million" equals "1000万"."""
    following = text[end : end + 16].lstrip().casefold()
    for word, factor in cldr.multipliers(rules):
        if following.startswith(word):
            yield number * factor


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
