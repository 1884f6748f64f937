"""Which numbers each plural slot of a language stands for."""

import gettext
import re

from translate.lang.data import languages

from knnmt_exp.language.codes import closest_code

_RULE = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
SAMPLE = range(1_001)


def usual_rule(language: str) -> str:
    """As in a Plural-Forms header."""
    _, count, expression = languages[closest_code(language, languages) or "en"]
    return f"nplurals={count}; plural={expression};"


def slots_of(rule: str) -> list[set[int]]:
    """The numbers in each slot. Empty unless the rule is a valid one."""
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


def is_singular(numbers: set[int], shows_number: bool) -> bool:
    """Whether a slot translates the singular. "One file" will not do where it also covers 21."""
    return 1 in numbers and 2 not in numbers and (shows_number or numbers <= {0, 1})
