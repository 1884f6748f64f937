"""Plain text to translate, one segment a line."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from knnmt_exp.errors import UserError
from knnmt_exp.formats.document import Document, Filling
from knnmt_exp.formats.pair import Outcome, Segment
from knnmt_exp.formats.text import STANDARD, Reading, decode, read_bytes, split_lines

_STRUCTURE = re.compile(
    r'\A\s*+<(?:\?xml|!doctype|html|xliff|tmx|resources)\b|^msgid ".*\n(?:".*\n)*+msg', re.I | re.M
)


class TextDocument(Document):
    has_notes = False

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__()
        name = "Standard input" if path == STANDARD else path
        raw = sys.stdin.buffer.read() if path == STANDARD else read_bytes(path)
        text = decode(raw, name, reading.encoding)
        if _STRUCTURE.search(text) or _is_json(text):
            raise UserError(
                f"{name} holds markup, JSON or a catalog, which would be damaged as plain text. "
                "Name it in input=, with its format's ending."
            )
        for number, line in enumerate(split_lines(text), 1):
            self._ask(Segment(line), f"line {number}")

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        lines = (" ".join(outcome.text.splitlines()).rstrip() for outcome in outcomes)
        return "".join(f"{line}\n" for line in lines).encode(), list(outcomes)


def _is_json(text: str) -> bool:
    try:
        return '"' in text and isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
