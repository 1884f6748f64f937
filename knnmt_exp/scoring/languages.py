"""One spelling for a language, whatever the model calls it."""

import re

import langcodes

_UNSPACED = {"zh", "yue", "ja", "th", "lo", "km", "my", "shn", "bo", "dz"}


def short_code(language: str) -> str:
    """`jpn_Jpan`, `ja_XX` and `JA` are all `ja`."""
    code = re.split("[-_]", language.lower())[0]
    return langcodes.standardize_tag(code, macro=True) if langcodes.tag_is_valid(code) else code


def is_unspaced(language: str) -> bool:
    """Whether its words are written with no spaces between them."""
    return short_code(language) in _UNSPACED
