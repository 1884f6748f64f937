"""Comparing a translation's numbers with its source's by value, and writing them for its locale."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from datetime import time
from decimal import Decimal

import regex
from babel.numbers import format_decimal

from knnmt_exp.language import cldr
from knnmt_exp.language.numerals import PERIOD_WITHIN, Numeral, Time, numerals_in
from knnmt_exp.language.rules import LanguagePair, Rules
from knnmt_exp.language.units import UNIT_AFTER_NUMBER, units_at

MAX_SPELLED = 1_000  # no larger number is looked for in words
_CURRENCY_AFTER = regex.compile(r"\s?\p{Sc}")
_WORD_BEFORE = regex.compile(r"(?r)([\p{L}§]++)\.?[\s/-]?")
_WORD_AFTER = regex.compile(r"[\s-](\p{Ll}++)")


class Comparison:
    """The numerals of a source and of its translation, paired by value."""

    def __init__(self, source: str, translation: str, languages: LanguagePair) -> None:
        self._source, self._translation, self._languages = source, translation, languages
        self._missing = numerals_in(source, languages.source)
        self._extra = numerals_in(translation, languages.target)
        self._quantities = {n for n in self._missing if _is_quantity(n, source, languages.source)}
        self._paired = self._pair_by(self._meanings)

    def differences(self) -> tuple[bool, bool]:
        """Return whether a number was lost, and whether one was added. One in words counts."""
        source, target = self._languages
        missing, extra = _in_parts(self._missing, target), _in_parts(self._extra, source)
        _, missing, extra = _pair(missing, extra, self._meanings)
        # Such languages count with a digit where others say "a", "each", "both" or "double".
        extra = [n for n in extra if not (target.joins_words and n.text in ("1", "2"))]
        if not extra and (rule := target.plural_rule()) and "two" in rule.tags:
            missing = [n for n in missing if n.text not in ("1", "2")]  # the noun's form says it
        if self._morning_became_evening():
            return True, True
        return (
            not all(_is_spelled(numeral, self._translation, target) for numeral in missing),
            not all(_is_spelled(numeral, self._source, source) for numeral in extra),
        )

    def has_changed_unit(self) -> bool:
        """Return whether a number has another unit or currency than it had in the source."""
        source, target = self._languages
        given_units: dict[Hashable, set[frozenset[str]]] = defaultdict(set)
        for wanted, given in self._paired:
            given_units[wanted.values].add(units_at(self._translation, given.end, target))
        return any(
            (units := units_at(self._source, wanted.end, source))
            and all(given and given.isdisjoint(units) for given in given_units[wanted.values])
            for wanted, _ in self._paired
            if not wanted.time
        )

    def _morning_became_evening(self) -> bool:
        has_evening = any(wanted.time and wanted.time.hour >= 12 for wanted, _ in self._paired)
        return not has_evening and any(
            wanted.time._replace(hour=wanted.time.hour + 12) in given.values
            for wanted, given in self._paired
            if wanted.time and 6 <= wanted.time.hour < 12
        )

    def rewrites(self) -> list[tuple[int, int, str]]:
        """Return the spans of the translation that need the target's form, each with that form.

        They are the source's digits with separators, an hour or an order of day and month that
        the target's readers would misread, or would not write.
        """
        if not all(rules.is_known for rules in self._languages):
            return []
        foreign = [(wanted, given) for wanted, given in self._paired if not given.is_local]
        misread, _, _ = _pair(self._missing, self._extra, _same_digits)
        forms = ((given, self._local_form(wanted, given)) for wanted, given in foreign + misread)
        return sorted((given.start, given.end, form) for given, form in forms if form)

    def _pair_by(
        self, keys: Callable[[Numeral], Iterable[Hashable]]
    ) -> list[tuple[Numeral, Numeral]]:
        paired, self._missing, self._extra = _pair(self._missing, self._extra, keys)
        return paired

    def _meanings(self, numeral: Numeral) -> list[Hashable]:
        """A number that names something, as a version does, may also be copied as it is."""
        is_version = not numeral.date or bool(regex.fullmatch(r"\d\d\.\d\d\.\d\d", numeral.text))
        is_scaled = numeral.number is not None and numeral.number not in numeral.values
        is_copyable = is_version and not (numeral in self._quantities or numeral.time)
        if is_scaled:  # an unknown language has its own word for a million
            is_copyable = not all(rules.is_known for rules in self._languages)
        return [
            *sorted(numeral.values, key=repr),
            *([numeral.text] if is_copyable and numeral.end else []),
        ]

    def _local_form(self, wanted: Numeral, given: Numeral) -> str | None:
        from babel.dates import format_date  # slow to import

        target = self._languages.target
        if wanted.time:
            return self._local_time(wanted.time, given)
        if wanted.date and target.locale:
            year = "yyyy" if max(wanted.parts) > 99 else "yy"
            pattern = regex.sub("y+", year, cldr.date_pattern(target))
            return format_date(wanted.date, pattern, target.locale)
        if wanted in self._quantities and wanted.is_local and wanted.number is not None:
            return _local_number(wanted.number, _is_grouped(wanted), target)
        return None

    def _local_time(self, wanted: Time, given: Numeral) -> str | None:
        from babel.dates import format_time

        target = self._languages.target
        around = self._translation[max(0, given.start - PERIOD_WITHIN) : given.end + PERIOD_WITHIN]
        if given.time not in (None, wanted) or (
            wanted.hour > 12 and cldr.morning_words(target).search(around)
        ):
            return None  # the translation says otherwise, and mending a part would hide that
        if given.time:
            return format_time(
                time(*wanted), "medium" if wanted.second else "short", locale=target.locale
            )
        # With a 12-hour clock, only the model can fit in the word for the time of day.
        is_plain = cldr.has_24_hours(target)
        return regex.sub(r"^\d+", str(wanted.hour), given.text) if is_plain else None


def ambiguous_date(source: str, rules: Rules) -> str | None:
    """Return a date that is read month first only because the language's code names no region."""
    if rules.names_region or cldr.date_order(rules) != "mdy":
        return None
    for numeral in numerals_in(source, rules):
        if numeral.date and max(numeral.parts[:2]) <= 12 and len(set(numeral.parts[:2])) == 2:
            return numeral.text
    return None


def _pair(
    wanted: list[Numeral], given: list[Numeral], keys: Callable[[Numeral], Iterable[Hashable]]
) -> tuple[list[tuple[Numeral, Numeral]], list[Numeral], list[Numeral]]:
    """Return the pairs that share a key, and what is left over on each side.

    Those with the fewest keys choose first, so that a time is not taken by a plain number.
    """
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for place, numeral in enumerate(given):
        for key in keys(numeral):
            waiting[key].append(place)
    paired, missing, taken = [], [], set()
    for numeral in sorted(wanted, key=lambda numeral: len(numeral.values)):
        for queue in (waiting[key] for key in keys(numeral)):
            while queue and queue[0] in taken:
                queue.popleft()
            if queue:
                taken.add(queue[0])
                paired.append((numeral, given[queue[0]]))
                break
        else:
            missing.append(numeral)
    return paired, missing, [numeral for place, numeral in enumerate(given) if place not in taken]


def _same_digits(numeral: Numeral) -> list[Hashable]:
    """A date's fields may have changed places, and an hour may have gained its minutes."""
    if numeral.date:
        return [tuple(sorted(numeral.parts))]
    sign = "-" if numeral.text.startswith("-") else ""
    return [sign + regex.sub(r"\D", "", regex.sub(r":00$", "", numeral.text))]


def _in_parts(numerals: list[Numeral], other: Rules) -> list[Numeral]:
    """Take apart what the other language may write in pieces: a date, a time, or a list."""
    pieces = []
    for numeral in numerals:
        hours = {value for value in numeral.values if isinstance(value, Time)}
        if numeral.date:
            year, month, day = numeral.date.timetuple()[:3]
            # The month must have its name, or its own sign as in 3月. Otherwise any order would do.
            month_values = frozenset({Decimal(month)} if other.joins_words else ())
            pieces.append(Numeral(0, 0, "month", month_values, number=Decimal(month)))
            pieces += [Numeral(0, 0, "part", frozenset({Decimal(n)})) for n in (year, day)]
            continue
        if hours and len(numeral.parts) > 1 and (numeral.time or ":" in numeral.text):
            values = frozenset(Time(value.hour) for value in hours)
            pieces.append(numeral._replace(text=f"{min(values).hour}h", values=values, number=None))
            parts = [minute for minute in numeral.parts[1:] if minute]
        elif " " in numeral.text or not (numeral.is_local or numeral.text.count(".") > 1):
            parts = numeral.parts
        else:
            pieces.append(numeral)
            continue
        pieces += [Numeral(0, 0, str(n), frozenset({Decimal(n)}), number=Decimal(n)) for n in parts]
    return pieces


def _is_spelled(numeral: Numeral, text: str, rules: Rules) -> bool:
    """Return whether the text has the numeral in words."""
    hours = [value.hour for value in numeral.values if isinstance(value, Time) and not value.minute]
    if any(cldr.words_for_hour(hour, rules).search(text) for hour in hours if hour in (0, 12)):
        return True
    number = numeral.number
    if number is None or not numeral.text.isalnum() or number > MAX_SPELLED:
        return False
    return bool(cldr.words_for_number(int(number), rules).search(text))


def _is_grouped(numeral: Numeral) -> bool:
    whole = numeral.number is not None and len(str(abs(int(numeral.number))))
    return not numeral.text.lstrip("-")[:whole].isdigit()


def _is_quantity(numeral: Numeral, text: str, rules: Rules) -> bool:
    """Return whether it counts or measures, unlike the number of a version or a section."""
    if numeral.number is None or numeral.text.lstrip("-").isdigit():
        return False
    start, end = numeral.start, numeral.end
    reach = max(0, start - 30)
    if UNIT_AFTER_NUMBER.match(text, end) or _CURRENCY_AFTER.match(text, end):
        return True
    if regex.search(r"\p{Sc}\s?\Z", text[reach:start]):
        return True
    before, after = _WORD_BEFORE.match(text, reach, start), _WORD_AFTER.match(text, end)
    is_joined = text[start - 1 : start].isalpha() and not rules.is_unspaced
    if is_joined or (before and rules.is_label(before[1])):
        return False
    if _is_grouped(numeral) or regex.search(r"[1-9]\d*\D\d{3}$", numeral.text):
        return True  # which a copy would turn into another number
    follows_name = before and before[1][0].isupper()
    return bool(after and not follows_name and after[1] not in rules.stop_words)


def _local_number(number: Decimal, is_grouped: bool, rules: Rules) -> str:
    whole, _, fraction = f"{abs(number):f}".partition(".")
    whole = format_decimal(int(whole), locale=rules.locale) if is_grouped else whole
    sign = "-" if number < 0 else ""
    return sign + whole + (cldr.separators(rules)[0] + fraction if fraction else "")
