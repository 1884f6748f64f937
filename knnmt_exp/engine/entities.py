"""Reading character references such as `&apos;` as their characters, and writing them back."""

import html

import regex

from knnmt_exp.placeholders.grammar import PLACEHOLDER, outside

_REFERENCE = regex.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z][A-Za-z\d]{1,31});")
_MARKUP = regex.compile(rf"(?!&){PLACEHOLDER.pattern}")
# As characters, these would turn into markup or into an argument.
_SYNTAX = set("<>{}%$⟦⟧")


class Entities:
    """How one source spells its characters."""

    def __init__(self, source: str) -> None:
        self._spellings: dict[int, str] = {}
        self._has_bare_ampersand = "&" in _REFERENCE.sub("", source)
        self.text = outside(source, self._decoded, _MARKUP) if "&" in source else source

    def _decoded(self, text: str) -> str:
        def character(reference: regex.Match[str]) -> str:
            meant = html.unescape(reference[0])
            is_unknown = len(meant) != 1 or not (meant.isprintable() or meant in "\u00a0\u202f")
            # Within a word, a bare & would read as an accelerator or start another reference.
            is_unsafe = meant == "&" and (
                self._has_bare_ampersand or text[reference.end() : reference.end() + 1].strip()
            )
            if is_unknown or is_unsafe or meant in _SYNTAX:
                return reference[0]
            self._spellings.setdefault(ord(meant), reference[0])
            return meant

        return _REFERENCE.sub(character, text)

    def encoded(self, translation: str) -> str:
        """Return the translation with each of those characters spelled as in the source."""
        if not self._spellings:
            return translation
        return outside(translation, lambda text: text.translate(self._spellings), PLACEHOLDER)
