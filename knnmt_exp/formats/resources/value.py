"""One value of a resource file."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from knnmt_exp.formats.pair import Segment
from knnmt_exp.formats.record import short_digest


class Value(NamedTuple):
    """A value as its program sees it, with its place in the file."""

    segment: Segment  # its context is the value's key
    span: tuple[int, int]  # in the file's text
    escape: Callable[[str], str]  # raises ValueError if the format cannot hold the text
    is_message: bool = True  # False for an identifier, a note, a reference or a locked value
    markup: Mapping[str, str] = {}  # what each of its inline tags stands for

    @property
    def key(self) -> str:
        return self.segment.context

    @property
    def text(self) -> str:
        return self.segment.text

    @property
    def digest(self) -> str:
        """The digest of its text and markup, which is the same however the file escapes them."""
        return short_digest("\0".join([self.text, *self.markup.values()]))
