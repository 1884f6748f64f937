"""The demo corpus: the user interface of Gramps, as its volunteer translators wrote it."""

import hashlib
import importlib.metadata
import re
from functools import cache

from translate.storage.mo import mofile

from knnmt_exp.errors import UserError

PACKAGE = "gramps"
HELD_OUT = 300
_OWN_TEXT = "Name your own training text with data.train=FILE, or try en with de, fr or es."
# Markup, placeholders, menu accelerators and context prefixes are not running text.
_NOT_PROSE = re.compile(r"[{}<_|\n]")


def demo_split(split: str, src: str, tgt: str) -> tuple[list[str], list[str]]:
    """Return the two sides of train, dev or test. No English text occurs in two of them."""
    if "en" not in (src, tgt):
        raise UserError(f"The demo corpus needs en on one side. {_OWN_TEXT}")
    pairs = _pairs(tgt if src == "en" else src)
    if src != "en":
        pairs = list({other: english for english, other in pairs}.items())
    pairs = {
        "test": pairs[:HELD_OUT],
        "dev": pairs[HELD_OUT : 2 * HELD_OUT],
        "train": pairs[2 * HELD_OUT :],
    }[split]
    return [source for source, _ in pairs], [target for _, target in pairs]


@cache
def _pairs(language: str) -> list[tuple[str, str]]:
    """Return (English, translation) pairs in a fixed shuffled order."""
    pairs = {}
    for entry in mofile.parsefile(_catalog(language)).units:
        english, other = " ".join(entry.source.split()), " ".join(entry.target.split())
        is_plural = len(entry.source.strings) > 1
        is_prose = not (is_plural or _NOT_PROSE.search(entry.source + entry.target))
        if is_prose and other and 3 <= len(english.split()) <= 40:
            # Labels that differ only in case or a final colon are one source.
            pairs[english.casefold().rstrip(" .:")] = (english, other)
    order = sorted(pairs, key=lambda key: hashlib.sha256(key.encode()).digest())
    return [pairs[key] for key in order]


def _catalog(language: str) -> str:
    try:
        files = importlib.metadata.files(PACKAGE) or []
    except importlib.metadata.PackageNotFoundError:
        raise UserError(
            'The demo corpus is not installed. Run `make demo` or `pip install ".[demo]"`, '
            "or name your own text with data=opus data.root=DIR downstream=NAME."
        ) from None
    for file in files:
        if file.match(f"locale/{language}/LC_MESSAGES/{PACKAGE}.mo"):
            return str(file.locate())
    raise UserError(f"The demo corpus has no language {language!r}. {_OWN_TEXT}")
