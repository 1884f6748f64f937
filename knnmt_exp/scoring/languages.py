"""One spelling for a language, whatever the model calls it."""

import re

import langcodes


def short_code(language: str) -> str:
    """`jpn_Jpan`, `ja_XX` and `JA` are all `ja`."""
    code = re.split("[-_]", language.lower())[0]
    return langcodes.standardize_tag(code, macro=True) if langcodes.tag_is_valid(code) else code
