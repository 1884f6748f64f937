"""Finding removed text in the files that earlier runs left."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from knnmt_exp.artifacts.files import write_text
from knnmt_exp.formats.pair import normalised

NOTES = "provenance.txt"  # the notes of stage=translate, which quote stored pairs
ERASED_NOTE = "The note is erased, since it quoted a pair that was removed."
COMPARED_WORDS = 12  # from the start of a text, since a note cuts a long one short
COMPARED_CHARACTERS = 40  # of a word, for scripts that have no spaces
_WORD = re.compile(r"(?:\\[nrt])?(\w+)")  # JSON writes a line break as \n
_QUOTATION = re.compile(r"“([^“”]*)")


class RemovedText:
    """Recognises some texts by their first words, in time that does not grow with their number."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._starts = {tuple(_words(text)[:COMPARED_WORDS]) for text in texts} - {()}
        self._lengths: dict[str, set[int]] = defaultdict(set)  # by first word
        for start in self._starts:
            self._lengths[start[0]].add(len(start))

    def occurs_in(self, line: str) -> bool:
        words = _words(line)
        return any(
            tuple(words[place : place + length]) in self._starts
            for place, word in enumerate(words)
            for length in self._lengths.get(word, ())
        )

    def is_quoted_in(self, line: str) -> bool:
        """Whether a quotation is one of the texts. One that merely contains a text is not."""
        quotations = (tuple(_words(text)[:COMPARED_WORDS]) for text in _QUOTATION.findall(line))
        return any(quotation in self._starts for quotation in quotations)

    def erase_or_list(self, folders: Iterable[Path]) -> Iterator[Path]:
        """Erase the notes that quote the texts, and yield the text files that still hold one."""
        if not self._starts:
            return
        files = {file.resolve(): file for folder in folders for file in folder.rglob("*")}
        for file in sorted(filter(Path.is_file, files.values())):
            if file.name == NOTES:
                with suppress(OSError, UnicodeError):  # then it is listed
                    self._erase_notes(file)
            if self._is_in_file(file):
                yield file

    def _erase_notes(self, file: Path) -> None:
        lines = file.read_text("utf-8").split("\n")
        kept = [
            f"{line.partition(': ')[0]}: {ERASED_NOTE}" if self.is_quoted_in(line) else line
            for line in lines
        ]
        if kept != lines:
            write_text(file, "\n".join(kept))

    def _is_in_file(self, file: Path) -> bool:
        with suppress(OSError), file.open("rb") as lines:
            is_text = b"\0" not in lines.peek()
            return is_text and any(self.occurs_in(line.decode(errors="replace")) for line in lines)
        return False


def _words(text: str) -> list[str]:
    return [word[:COMPARED_CHARACTERS] for word in _WORD.findall(normalised(text))]
