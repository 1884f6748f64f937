"""The plural forms that a message needs in the target language, and the source of each."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from knnmt_exp.formats.pair import Segment
from knnmt_exp.formats.plurals import SAMPLE, slots_of, usual_rule
from knnmt_exp.formats.text import Reading
from knnmt_exp.language.codes import same_language
from knnmt_exp.language.plurals import CATEGORIES, plural_forms, source_category
from knnmt_exp.language.rules import rules_for
from knnmt_exp.placeholders.grammar import PLACEHOLDER

_TAG = re.compile(r"</?\w[^<>]*+>")


def target_forms(
    texts: Mapping[str, str], reading: Reading, ordinal: bool = False
) -> dict[str, str]:
    """Return, for each category that the target language needs, the one whose text it translates.

    `texts` are the source's forms by category. They stay as they are if there is no `other` to make
    the rest from, or if CLDR lacks the language.
    """
    needed = plural_forms(reading.tgt, ordinal)
    if "other" not in texts or not needed or same_language(reading.src, reading.tgt):
        return {category: category for category in texts}
    return {category: _source_form(category, texts, reading, ordinal) for category in needed}


def _source_form(category: str, texts: Mapping[str, str], reading: Reading, ordinal: bool) -> str:
    source_numbers = _numbers(reading.src, ordinal)
    if ordinal:
        example = plural_forms(reading.tgt, ordinal)[category]
        form = next((name for name in source_numbers if example in source_numbers[name]), "other")
    else:
        form = "zero" if category == "zero" else source_category(category, reading.src, reading.tgt)
    if form not in texts:
        return "other"
    # "One file" will not do for a form that also covers 21. As in gettext, it may cover 0.
    shows_number = _placeholders(texts[form]) >= _placeholders(texts["other"])
    numbers = _numbers(reading.tgt, ordinal)[category]
    covers_no_more = numbers <= source_numbers.get(form, set()) | {0}
    return form if covers_no_more or (shows_number and _placeholders(texts[form])) else "other"


def _placeholders(text: str) -> Counter[str]:
    return Counter(match[0] for match in PLACEHOLDER.finditer(_TAG.sub("", text)))


@lru_cache(maxsize=256)
def _numbers(language: str, ordinal: bool) -> dict[str, set[int]]:
    """Return the whole numbers up to 1,000 that each of the language's categories covers."""
    numbers: dict[str, set[int]] = {category: set() for category in CATEGORIES}
    if locale := rules_for(language).locale:
        rule = locale.ordinal_form if ordinal else locale.plural_form
        for number in SAMPLE:
            numbers[rule(number)].add(number)
    return numbers


def as_plural_form(
    segment: Segment, category: str, language: str, ordinal: bool = False
) -> Segment:
    """Return the segment with a number that its category covers, and gettext's slot for that."""
    count = plural_forms(language, ordinal).get(category, 0 if category == "zero" else None)
    slot = None if ordinal or count is None else _gettext_slot(language, count)
    return segment._replace(plural=slot, sample_count=count)


@lru_cache(maxsize=1_024)
def _gettext_slot(language: str, count: int) -> int | None:
    number = min(count, SAMPLE[-1])  # gettext's usual rules treat a million as they do a thousand
    slots = enumerate(slots_of(usual_rule(language)))
    return next((slot for slot, numbers in slots if number in numbers), None)
