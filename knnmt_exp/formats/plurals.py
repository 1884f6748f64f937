"""Which numbers each plural slot of a language stands for, in gettext and in Qt."""

import gettext
import re

from babel.plural import PluralRule, to_gettext
from translate.lang.data import languages, qt_plural_tags

from knnmt_exp.language.codes import closest_code, short_code
from knnmt_exp.language.plurals import CATEGORIES
from knnmt_exp.language.rules import rules_for

_RULE = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
SAMPLE = range(1_001)
# Qt's own rules, where gettext's table has other slots or another order.
_QT_RULES = {
    "cy": "nplurals=5; plural=n==0 ? 0 : n==1 ? 1 : n<=5 ? 2 : n==6 ? 3 : 4;",
    "lv": "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n!=0 ? 1 : 2;",
    "mk": "nplurals=3; plural=n%10==1 ? 0 : n%10==2 ? 1 : 2;",
}
_QT_RULES_BY_CATEGORIES = {
    ("other",): "nplurals=1; plural=0;",
    ("one", "other"): "nplurals=2; plural=n!=1;",
    ("one", "two", "other"): "nplurals=3; plural=n==1 ? 0 : n==2 ? 1 : 2;",
}


def usual_rule(language: str) -> str:
    """Return the language's rule as a Plural-Forms header has it, or "" if none is known.

    gettext's customary rule comes first, since translators' tools expect its slots. CLDR's serves
    for other languages, and for a region that has a rule of its own, as Portugal does.
    """
    code = closest_code(language, languages) or closest_code(short_code(language), languages)
    by_cldr = _cldr_rule(language)
    if code is None or by_cldr != _cldr_rule(code):
        return by_cldr
    _, count, expression = languages[code]
    return f"nplurals={count}; plural={expression};"


def _cldr_rule(language: str) -> str:
    """Return CLDR's rule without the forms for fractions and millions, or "" if it has none."""
    if (rule := rules_for(language).plural_rule()) is None:
        return ""
    *first, _ = sorted(set(map(rule, SAMPLE)), key=CATEGORIES.index)
    return to_gettext(PluralRule({category: rule.rules[category] for category in first}))


def slots_of(rule: str) -> list[set[int]]:
    """Return the numbers in each slot of a Plural-Forms rule, and no slot for an invalid one."""
    if not (parts := _RULE.match(rule)):
        return []
    slots: list[set[int]] = [set() for _ in range(int(parts[1]))]
    try:
        slot_of = gettext.c2py(parts[2].strip())
        for number in SAMPLE:
            slots[slot_of(number)].add(number)
    except (ValueError, SyntaxError, IndexError, ZeroDivisionError):
        return []
    return slots


def qt_slots(language: str) -> list[set[int]]:
    """Return the numbers in each of Qt's forms for a language, and no form for an unknown one.

    A form has no numbers where only the count of forms is known.
    """
    code = closest_code(short_code(language), qt_plural_tags)
    slots = slots_of(_QT_RULES.get(code or "") or usual_rule(language))
    if code is None or len(slots) == len(qt_plural_tags[code]):
        return slots
    categories = tuple(qt_plural_tags[code])
    return slots_of(_QT_RULES_BY_CATEGORIES.get(categories, "")) or [set() for _ in categories]


def is_singular(numbers: set[int], shows_number: bool) -> bool:
    """Return whether a slot translates the singular. "One file" will not do if it covers 21 too."""
    return 1 in numbers and 2 not in numbers and (shows_number or numbers <= {0, 1})
