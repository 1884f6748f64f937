"""A file of running text, which is translated and replaced as a whole."""

import logging
import re
import sys
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from knnmt_exp.errors import UserError
from knnmt_exp.formats.document import Filling, MonolingualDocument, source_encoding
from knnmt_exp.formats.pair import Outcome, Segment
from knnmt_exp.formats.prose.detection import TextFormat, detect_format
from knnmt_exp.formats.prose.html import CHARSET, html_passages, with_declarations
from knnmt_exp.formats.prose.markdown import markdown_passages
from knnmt_exp.formats.prose.passages import Passage, spliced
from knnmt_exp.formats.prose.subtitles import subtitle_passages
from knnmt_exp.formats.record import Record, State, ValueRecord, read_record, short_digest
from knnmt_exp.formats.text import STANDARD, Reading, decode, read_bytes, read_text, split_lines
from knnmt_exp.placeholders.masking import INLINE_TAG

WHOLE_FILE = ""  # the one key of the record
_PASSAGES = {"markdown": markdown_passages, "html": html_passages, "subtitles": subtitle_passages}
log = logging.getLogger(__name__)


class TextDocument(MonolingualDocument):
    """Plain text with one segment a line, unless its content shows another format.

    A text has no keys to merge by. So an existing output is replaced only if no person has edited
    it, or on request.
    """

    named_format: ClassVar[TextFormat | None] = None  # what the file's ending says

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__(reading, filling)
        name = "Standard input" if path == STANDARD else str(path)
        self._text = self._read(path, name, source_encoding(path, reading, filling))
        self._format = self.named_format or detect_format(self._text, name)
        if not (self.named_format or self.is_plain):
            log.info("%s is read as %s, to judge by its content.", name, self._format)
        self._source_digest = short_digest(self._text)
        if self._format == "html":
            self._text = with_declarations(self._text, reading.tgt)
        self._passages = _PASSAGES[self._format](self._text) if self._format != "lines" else []
        if self._format == "subtitles" and self._text.strip() and "-->" not in self._text:
            raise UserError(f"{name} holds no subtitle: no line has times with --> between them.")
        self._asked: list[Passage] = []  # those of the segments
        output = path if filling.in_place else filling.earlier
        # overwrite=true speaks of the file as it is now, not of what is saved during the run.
        may_go = output and (filling.overwrite or filling.in_place)
        self._replaceable = {self._source_digest}
        self._replaceable |= {short_digest(read_bytes(output))} if output and may_go else set()
        self._unrecorded: tuple[Path, str] | None = None  # an output that nothing is known of
        self._finished: bytes | None = None  # an input that is already its own translation
        self.merge(output)

    def _read(self, path: Path, name: str, encoding: str) -> str:
        if self.named_format == "html":
            return read_text(path, encoding, re.compile(CHARSET.encode()))
        return decode(
            sys.stdin.buffer.read() if path == STANDARD else read_bytes(path), name, encoding
        )

    @property
    def is_plain(self) -> bool:
        """Whether the output has one line for each line of the input."""
        return self._format == "lines"

    def _merge(self, output: Path | None) -> None:
        self._unrecorded = self._finished = None
        if output and (existing := read_bytes(output)).strip():
            self._judge(output, existing)
        if self._finished is not None:
            self.passed_over["draft"] += 1
        elif self.is_plain:
            for number, line in enumerate(split_lines(self._text), 1):
                self._ask(Segment(line), f"line {number}")
        else:
            self._ask_for_passages()

    def _judge(self, output: Path, existing: bytes) -> None:
        """Raise UserError if the record shows that a person has edited the output."""
        self.earlier_record = read_record(output, self._reading.tgt)
        known, digest = self.earlier_record.values.get(WHOLE_FILE), short_digest(existing)
        if known and known.value == digest:
            is_for_target = self.earlier_record.language == self._reading.tgt
            self._finished = existing if self._filling.in_place and is_for_target else None
        elif digest not in self._replaceable:
            if known:
                raise _refusal(output, "has been edited since it was translated")
            self._unrecorded = output, digest

    def _ask_for_passages(self) -> None:
        line_starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self._text))]
        self._asked = []
        for outer in self._passages:
            for passage in outer.with_nested():
                if INLINE_TAG.sub("", passage.segment.text).strip():
                    self._asked.append(passage)
                    self._ask(passage.segment, f"line {bisect_right(line_starts, outer.start)}")

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        taken = list(outcomes)
        if self._finished is not None:
            self.record = self.earlier_record
            return self._finished, taken
        if self.is_plain:
            lines = (" ".join(outcome.text.splitlines()).rstrip() for outcome in outcomes)
            content = "".join(f"{line}\n" for line in lines).encode()
        else:
            content = self._spliced(taken).encode()
        digest = short_digest(content)
        if self._unrecorded and self._unrecorded[1] != digest:
            raise _refusal(self._unrecorded[0], "holds other text, which a person may have written")
        known = ValueRecord(State.DRAFT, self._source_digest, digest)
        self.record = Record(self._reading.tgt, {WHOLE_FILE: known})
        return content, taken

    def _spliced(self, outcomes: list[Outcome]) -> str:
        """Return the translated text. An outcome that it cannot hold is changed to a refusal."""
        replacements: dict[int, str] = {}
        for number in reversed(range(len(outcomes))):  # so that nested passages come first
            passage, text = self._asked[number], outcomes[number].text
            if text != passage.segment.text:
                try:
                    replacements[id(passage)] = passage.written(text, replacements)
                except ValueError as error:
                    outcomes[number] = self._refused(number, str(error))
        for passage in self._passages:  # one with no translation may hold others that have one
            nested = map(id, passage.with_nested())
            if id(passage) not in replacements and not replacements.keys().isdisjoint(nested):
                replacements[id(passage)] = passage.written(passage.segment.text, replacements)
        return spliced(self._text, self._passages, replacements)


class MarkdownDocument(TextDocument):
    """CommonMark, with GitHub's extensions."""

    named_format = "markdown"


class HtmlDocument(TextDocument):
    """An HTML page or fragment."""

    named_format = "html"


class SubtitleDocument(TextDocument):
    """SubRip or WebVTT."""

    named_format = "subtitles"


def _refusal(output: Path, reason: str) -> UserError:
    return UserError(
        f"{output} {reason}, so it stays as it is. "
        "Name another output, or add overwrite=true to replace it."
    )
