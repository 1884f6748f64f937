"""ICU messages, of which only the text is translated."""

import re
from collections.abc import Callable, Iterator

from pyicumessageformat import Parser

from knnmt_exp.placeholders.masking import INLINE_TAG, inline_tag

_ARGUMENT = re.compile(
    r"\{\s*+\w++\s*+,\s*+(?:plural|select|selectordinal|choice|number|date|time)\b"
)
_COUNT = "%n"
_LITERAL = re.compile(rf"''|'[{{}}#](?:[^']|'')*+'|{_COUNT}|⟦\d++⟧")
Token = dict[str, str]


def is_message(text: str) -> bool:
    return bool(_ARGUMENT.search(text))


def translated(message: str, translate: Callable[[str], str]) -> str:
    """Each branch goes to `translate` alone. SyntaxError if it is not a message that we know."""
    tokens: list[Token] = []
    Parser({"require_other": False}).parse(message, tokens)
    if "".join(token["text"] for token in tokens) != message or re.search(
        r",\s*+choice\b", message
    ):
        raise SyntaxError("it is a choice format")
    return _branch(iter(tokens), translate, doubles="''" in message)


def _branch(tokens: Iterator[Token], translate: Callable[[str], str], doubles: bool) -> str:
    """Up to its closing brace. The translator sees # as Qt's count, and other syntax as tags."""
    pieces: list[str] = []
    hidden: list[str] = []

    def hide(syntax: str) -> str:
        hidden.append(syntax)
        return inline_tag(len(hidden))

    for token in tokens:
        if token["type"] == "text":
            pieces.append(
                _LITERAL.sub(lambda m: "'" if m[0] == "''" else hide(m[0]), token["text"])
            )
        elif token["text"] == "}":
            break
        elif token["type"] == "hash":
            pieces.append(_COUNT)
        else:
            argument = _argument(tokens, translate, doubles)
            pieces.append(argument if re.fullmatch(r"\{\w++\}", argument) else hide(argument))
    text = re.sub(rf"{_COUNT}(?=\w)", lambda _: hide("#"), "".join(pieces))  # as in #th
    text = translate(text).replace(_COUNT, "#")
    if sorted(map(int, INLINE_TAG.findall(text))) != list(range(1, len(hidden) + 1)):
        raise SyntaxError("an argument did not survive")
    # An apostrophe before an argument would quote it.
    text = re.sub("'" if doubles else "'(?=[{#⟦]|$)", "''", text)
    return INLINE_TAG.sub(lambda tag: hidden[int(tag[1]) - 1], text)


def _argument(tokens: Iterator[Token], translate: Callable[[str], str], doubles: bool) -> str:
    pieces = ["{"]
    for token in tokens:
        pieces.append(token["text"])
        if token["text"] == "{":
            pieces += [_branch(tokens, translate, doubles), "}"]
        elif token["text"] == "}":
            break
    return "".join(pieces)
