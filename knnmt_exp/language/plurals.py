"""Each language's plural categories, from CLDR."""

from functools import lru_cache

from knnmt_exp.language.rules import rules_for

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# Tried in turn as a category's example. A model tends to spell out the smallest numbers, and 0
# is rarely typical of its category.
_EXAMPLES = (1, *range(7, 200), *range(2, 7), 0, 1_000_000)


@lru_cache(maxsize=256)
def plural_forms(code: str, ordinal: bool = False) -> dict[str, int | None]:
    """Return the language's plural categories in CLDR's order, each with a number that it covers.

    A category that only fractions have, such as Russian's `other`, has None. The result is empty
    for a language that CLDR lacks.
    """
    if (rule := rules_for(code).plural_rule(ordinal)) is None:
        return {}
    numbers = _EXAMPLES if rule.tags else _EXAMPLES[1:]
    examples = {rule(number): number for number in reversed(numbers)}
    return {name: examples.get(name) for name in CATEGORIES if name in {*rule.tags, "other"}}


def typical_count(numbers: set[int]) -> int | None:
    """Return the number that best stands for a plural form that covers these."""
    is_singular = 1 in numbers and 2 not in numbers
    return next((n for n in _EXAMPLES[0 if is_singular else 1 :] if n in numbers), None)


def source_category(category: str, source_code: str, target_code: str) -> str:
    """Return the source's category whose text a form of the target language translates.

    That is the category of the same name if the source language has it, and otherwise `other`.
    """
    covers_two = (locale := rules_for(target_code).locale) and locale.plural_form(2) == category
    has_it = category in plural_forms(source_code) and not (category == "one" and covers_two)
    return category if has_it else "other"
