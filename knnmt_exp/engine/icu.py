"""ICU messages, of which only the text is translated."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from pyicumessageformat import Parser

from knnmt_exp.language.plurals import plural_forms
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.placeholders.masking import Masks

COUNT = "%n"  # what the translator sees of a plural's number
MAX_NESTED_PLURALS = 3  # each multiplies the forms to write
_ARGUMENT = re.compile(r"\{\s*+\w++\s*+,\s*+(?:plural|select|selectordinal|number|date|time)\b")
_LITERAL = re.compile(rf"''|'[{{}}#](?:[^']|'')*+'|{COUNT}|⟦\d++⟧")
Token = dict[str, str]
Translate = Callable[[str, int | None], str]  # a text, and a number that its plural form covers


class _Branch(NamedTuple):
    lead: str  # the white space before its selector
    selector: str
    gap: str
    message: "_Message"


class _Argument(NamedTuple):
    head: str  # from its brace up to its first branch
    kind: str
    branches: list[_Branch]
    tail: str


_Message = list[Token | _Argument]


def is_message(text: str) -> bool:
    return bool(_ARGUMENT.search(text))


def translated(message: str, translate: Translate, languages: LanguagePair) -> str:
    """Return the message with each branch translated, and with the target's plural categories.

    Raises SyntaxError if it is not a message that we know.
    """
    return _Writer(translate, languages, "''" in message).message(_parse(message))


def general_forms(source: str, translation: str) -> tuple[str, str]:
    """Return a pair with only the `other` branch of each choice, if its source is an ICU message.

    So it can be checked as plain text is, though each language has its own branches. A malformed
    translation comes back as a stray argument, which no check lets pass.
    """
    if is_message(source):
        with suppress(SyntaxError):
            source = _general_form(_parse(source))
            try:
                translation = _general_form(_parse(translation))
            except SyntaxError:
                translation = "{malformed}"
    return source, translation


def _general_form(message: _Message) -> str:
    pieces = []
    for part in message:
        if not isinstance(part, _Argument):
            pieces.append(COUNT if part["type"] == "hash" else part["text"])
        elif part.branches:
            general = max(reversed(part.branches), key=lambda branch: branch.selector == "other")
            pieces.append(_general_form(general.message))
        else:
            pieces.append(part.head.partition(",")[0].strip() + "}")
    return "".join(pieces)


def _parse(message: str) -> _Message:
    tokens: list[Token] = []
    try:
        Parser({"require_other": False}).parse(message, tokens)
        if "".join(token["text"] for token in tokens) != message:
            raise SyntaxError("its braces do not match")
        return _read_message(iter(tokens))
    except RecursionError:
        raise SyntaxError("it nests too deep") from None


def _read_message(tokens: Iterator[Token]) -> _Message:
    """Read a message up to its closing brace."""
    message: _Message = []
    for token in tokens:
        if token["type"] != "syntax":
            message.append(token)
        elif token["text"] == "}":
            break
        else:
            message.append(_read_argument(tokens))
    return message


def _read_argument(tokens: Iterator[Token]) -> _Argument:
    head, kind, branches, lead, selector, space = "{", "", [], "", "", ""
    for token in tokens:
        role, text = token["type"], token["text"]
        if role == "space":
            space += text
            continue
        if role == "syntax" and text == "}":
            break
        if role == "selector":
            lead, selector = space, text
        elif role == "syntax" and text == "{":
            branches.append(_Branch(lead, selector, space, _read_message(tokens)))
        else:
            head += space + text
            kind = text if role == "type" else kind
        space = ""
    return _Argument(head, kind, branches, space + "}")


@dataclass(frozen=True)
class _Writer:
    translate: Translate
    languages: LanguagePair
    doubles_apostrophes: bool

    def message(self, message: _Message, count: int | None = None, plurals: int = 0) -> str:
        """The translator sees simple arguments as they are, and any other syntax as tags."""
        masks, pieces = Masks(), []
        for part in message:
            if isinstance(part, _Argument):
                written = self._argument(part, count, plurals)
                pieces.append(
                    written if re.fullmatch(r"\{\w++\}", written) else masks.hide(written)
                )
            elif part["type"] == "hash":
                pieces.append(COUNT)
            else:
                unquoted = _LITERAL.sub(
                    lambda match: "'" if match[0] == "''" else masks.hide(match[0]), part["text"]
                )
                pieces.append(unquoted)
        text = re.sub(rf"{COUNT}(?=[A-Za-z])", lambda _: masks.hide("#"), "".join(pieces))  # #th
        text = self.translate(text, count).replace(COUNT, "#")
        # An apostrophe before an argument would quote it.
        return masks.restore(
            re.sub("'" if self.doubles_apostrophes else "'(?=[{#⟦]|$)", "''", text)
        )

    def _argument(self, argument: _Argument, count: int | None, plurals: int) -> str:
        branches = [(branch, count) for branch in argument.branches]
        if argument.kind in ("plural", "selectordinal"):
            if (plurals := plurals + 1) > MAX_NESTED_PLURALS:
                raise SyntaxError(f"it nests more than {MAX_NESTED_PLURALS} plurals")
            branches = self._plural_branches(argument)
        written = (
            f"{lead}{selector}{gap}{{{self.message(message, number, plurals)}}}"
            for (lead, selector, gap, message), number in branches
        )
        return argument.head + "".join(written) + argument.tail

    def _plural_branches(self, argument: _Argument) -> list[tuple[_Branch, int | None]]:
        """Return a branch for each of the target's categories, and the source's other branches."""
        is_ordinal = argument.kind == "selectordinal"
        source_forms, forms = (plural_forms(rules.tag, is_ordinal) for rules in self.languages)
        given = {branch.selector: branch for branch in argument.branches}
        other, branches = given.get("other"), []
        for branch in argument.branches:
            if branch is other and not forms.keys() <= source_forms.keys():
                added = [name for name in forms if name not in given]
                branches += [other._replace(lead=other.lead or " ", selector=n) for n in added]
            elif other and branch.selector == "one" and self._needs_number(branch, other):
                branch = branch._replace(message=other.message)
            branches.append(branch)
        return [(branch, _sample_count(branch.selector, forms)) for branch in branches]

    def _needs_number(self, one: _Branch, other: _Branch) -> bool:
        """Return whether `one` leaves out its number, though the category also covers 21."""
        locale = self.languages.target.locale
        covers_more = locale is not None and "one" in map(locale.plural_form, (2, 21, 101))
        return covers_more and _shows_count(other.message) and not _shows_count(one.message)


def _shows_count(message: _Message) -> bool:
    return any(
        any(_shows_count(branch.message) for branch in part.branches) or part.kind == "number"
        if isinstance(part, _Argument)
        else part["type"] == "hash"
        for part in message
    )


def _sample_count(selector: str, forms: dict[str, int | None]) -> int | None:
    return int(selector[1:]) if re.fullmatch(r"=\d{1,3}", selector) else forms.get(selector)
