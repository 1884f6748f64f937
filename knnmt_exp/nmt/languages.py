"""Telling each kind of model which way to translate."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import langcodes

from knnmt_exp.errors import UserError
from knnmt_exp.language.codes import closest_code, parse_code, same_language, standard_code

_LANGUAGE_TOKEN = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}")
_TARGET_TAG = re.compile(r"<2([a-z]{2,3}(?:_\w+)?)>")
# The member of a macrolanguage that NLLB and OPUS train on, where CLDR takes another as standard.
_TRAINED_VARIETIES = {"ff": "fuv", "ps": "pbt", "qu": "quy", "sq": "als"}


@dataclass(frozen=True)
class Direction:
    """The two languages of a model. `prefix` goes before each source; None takes its own."""

    src: str
    tgt: str
    prefix: str | None = None

    def goes(self, src: str, tgt: str) -> bool:
        """Return whether it translates between these languages, in these scripts."""
        return same_language(self.src, src) and same_language(self.tgt, tgt)


def required_code(language: str, codes: Collection[str]) -> str:
    """Return the model's code for this language and script. Raises UserError if it has none."""
    code = closest_code(language, codes)
    if not code and (tag := parse_code(language)) and tag.language in _TRAINED_VARIETIES:
        code = closest_code(f"{_TRAINED_VARIETIES[tag.language]}-{tag.script}", codes)
    if code is None:
        raise UserError(
            f"The model has no language {language!r}. "
            f"Set data.src and data.tgt from: {', '.join(sorted(codes))}."
        )
    return code


def language_tokens(tokenizer: Any) -> dict[str, int]:
    """Return a multilingual tokenizer's language codes with their ids; empty for any other."""
    added = tokenizer.get_added_vocab().items()
    return getattr(tokenizer, "lang_code_to_id", None) or {
        token: index for token, index in added if _LANGUAGE_TOKEN.fullmatch(token)
    }


def language_name(code: str) -> str:
    """Return the language's name in English, for a prompt."""
    if not langcodes.tag_is_valid(code):
        code = standard_code(code)
    if not langcodes.tag_is_valid(code):
        raise UserError(
            f"{code!r} is no language's code. Check data.src and data.tgt, or name the languages "
            "in a prompt of your own, with model.prefix."
        )
    return langcodes.get(code).display_name("en")


def target_tag(tokenizer: Any, direction: Direction) -> str:
    """Return MADLAD's prefix, such as `<2de> `; empty for a vocabulary with no such tags."""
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
