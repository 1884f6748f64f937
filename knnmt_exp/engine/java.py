"""Patterns for java.text.MessageFormat, of which only the text is translated."""

import re

import regex

from knnmt_exp.engine.icu import COUNT, Translate
from knnmt_exp.placeholders.dialects import JAVA_LITERAL
from knnmt_exp.placeholders.masking import Masks

_SYNTAX = regex.compile(
    rf"(?P<literal>{JAVA_LITERAL.pattern})|\{{(?:[^{{}}]++|\{{[^{{}}]*+\}})*+\}}|(?P<stray>[{{}}])"
)
_CHOICE = re.compile(r"(?P<head>\{(?P<number>\d++),\s*+choice\s*+,)(?P<branches>.*)\}", re.S)
_LIMIT = re.compile(r"\s*+(?P<number>-?[\d.∞]++)\s*+(?P<relation>[#<≤])")
_SIGNS = re.compile(r"\{\d++,\s*+choice\s*+,|^(?=.*?\{\d++[,}]).*?(?:\w''\w|''\{\d)", re.S)


def looks_like_pattern(text: str) -> bool:
    """Return whether the text shows that it is one, in a file that does not say."""
    return bool(_SIGNS.search(text))


def translated(pattern: str, translate: Translate) -> str:
    """Return the pattern with its text translated. Raises SyntaxError if it is malformed."""
    parts = list(_SYNTAX.finditer(pattern))
    choices = [part for part in parts if _CHOICE.fullmatch(part[0])]
    has_quoted_braces = any(part["literal"] not in (None, "''") for part in parts)
    if len(choices) == 1 and not has_quoted_braces:
        # Each branch gets the whole sentence, since other languages order its words otherwise.
        start, end = choices[0].span()
        return _choice(choices[0][0], translate, pattern[:start], pattern[end:])
    return _text(pattern, translate)


def with_doubled_apostrophes(source: str, translation: str) -> str:
    """Return a stored translation as a pattern. Only the source's own quotations stay as such."""
    if _CHOICE.search(translation):
        return translation
    quotations = set(JAVA_LITERAL.findall(source)) | {"''"}
    return re.sub(
        rf"{JAVA_LITERAL.pattern}|'",
        lambda match: match[0] if match[0] in quotations else re.sub("'+", "''", match[0]),
        translation,
    )


def _text(pattern: str, translate: Translate, counted: str = "", count: int | None = None) -> str:
    """`counted` is the number of the argument that selects this branch, if it is one."""
    masks, counts = Masks(pattern), list[str]()

    def shown(part: regex.Match[str]) -> str:
        if part["stray"]:
            raise SyntaxError("its braces do not match")
        if counted and not counts and re.fullmatch(rf"\{{{counted}(?:,\s*number\b.*)?\}}", part[0]):
            counts.append(part[0])
            return COUNT
        if part[0] == "''" or re.fullmatch(r"\{\d++\}", part[0]):
            return part[0][0] if part["literal"] else part[0]
        return masks.hide(_choice(part[0], translate) if _CHOICE.fullmatch(part[0]) else part[0])

    text = translate(_SYNTAX.sub(shown, pattern), count)
    text = text.replace(COUNT, counts[0]) if counts else text
    # Java reads a branch that has an argument twice, and each reading takes off one doubling.
    is_read_twice = bool(counted) and "{" in masks.restore(text)
    return masks.restore(re.sub("'+", "''''" if is_read_twice else "''", text))


def _choice(argument: str, translate: Translate, before: str = "", after: str = "") -> str:
    choice = _CHOICE.fullmatch(argument)
    assert choice is not None
    branches = []
    for branch in choice["branches"].split("|"):
        if not (limit := _LIMIT.match(branch)):
            raise SyntaxError("a choice has no limit")
        sentence = re.sub("'+", "''", before + branch[limit.end() :] + after)
        count = 1 if limit[0].strip() == "1#" else None
        text = _text(sentence, translate, choice["number"], count)
        branches.append(limit[0] + re.sub("[|#<≤]", r"'\g<0>'", text))
    return f"{choice['head']}{'|'.join(branches)}}}"
