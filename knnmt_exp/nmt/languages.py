"""Telling each kind of model which way to translate."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import langcodes
from langcodes.data_dicts import MACROLANGUAGES

from knnmt_exp.errors import UserError
from knnmt_exp.language.codes import closest_code, same_language

_LANGUAGE_TOKEN = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}")
_TARGET_TAG = re.compile(r"<2([a-z]{2,3}(?:_\w+)?)>")


@dataclass(frozen=True)
class Direction:
    """`prefix` goes before each source; None takes the model's own."""

    src: str
    tgt: str
    prefix: str | None = None

    def goes(self, src: str, tgt: str) -> bool:
        return same_language(self.src, src) and same_language(self.tgt, tgt)


def required_code(language: str, codes: Collection[str]) -> str:
    code = closest_code(language, codes) or _only_variety(language, codes)
    if code is None:
        raise UserError(
            f"The model has no language {language!r}. "
            f"Set data.src and data.tgt from: {', '.join(sorted(codes))}."
        )
    return code


def _only_variety(language: str, codes: Collection[str]) -> str | None:
    """NLLB's one Korean is `kor_Hang`, not the usual script, and its one Pashto is `pbt_Arab`."""
    if not langcodes.tag_is_valid(language) or (wanted := langcodes.get(language)).script:
        return None
    spoken = {code: langcodes.get(code).language for code in codes if langcodes.tag_is_valid(code)}
    found = [
        c for c, each in spoken.items() if wanted.language in (each, MACROLANGUAGES.get(each or ""))
    ]
    return found[0] if len(found) == 1 else None


def language_tokens(tokenizer: Any) -> dict[str, int]:
    """A multilingual tokenizer's language codes and their ids; empty for any other."""
    added = tokenizer.get_added_vocab().items()
    return getattr(tokenizer, "lang_code_to_id", None) or {
        token: index for token, index in added if _LANGUAGE_TOKEN.fullmatch(token)
    }


def language_name(code: str) -> str:
    """In English, for a prompt."""
    if not langcodes.tag_is_valid(code):
        raise UserError(
            f"{code!r} is no language's code. Check data.src and data.tgt, or name the languages "
            "in a prompt of your own, with model.prefix."
        )
    return langcodes.get(code).display_name("en")


def target_tag(tokenizer: Any, direction: Direction) -> str:
    """MADLAD's prefix, such as `<2de> `; empty for a vocabulary with no such tags."""
    codes = [tag[1] for tag in map(_TARGET_TAG.fullmatch, tokenizer.get_vocab()) if tag]
    return f"<2{required_code(direction.tgt, codes)}> " if codes else ""


def check_direction(tokenizer: Any, config: Any, direction: Direction) -> None:
    """Refuse to run a one-way model (FSMT, Marian) on other languages."""
    pair = getattr(config, "langs", None) or [
        getattr(tokenizer, side, None) for side in ("source_lang", "target_lang")
    ]
    # Longer Marian codes may name groups of languages, which cannot be checked.
    if all(code and len(code) == 2 for code in pair) and not direction.goes(*pair):
        raise UserError(
            f"The model translates {pair[0]} to {pair[1]}, not {direction.src} to "
            f"{direction.tgt}. Set data.src={pair[0]} data.tgt={pair[1]}, or choose another model."
        )
