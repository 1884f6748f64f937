"""The hidden file beside an output that says who wrote each value, and for which source.

It is JSON Lines: a header, then a line for each value, so that version control can merge it. It
holds keys and digests, and none of the text.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from knnmt_exp.artifacts.files import require_format, write_bytes
from knnmt_exp.errors import UserError
from knnmt_exp.formats.text import read_bytes

FORMAT = 1


class State(StrEnum):
    """Who wrote a value."""

    UNTRANSLATED = "untranslated"  # the source stands in its place
    DRAFT = "draft"
    FINAL = "final"  # a context match, written with accept_matches=true
    HUMAN = "human"


class ValueRecord(NamedTuple):
    """What is known of one value. It holds only while the value has the digest `value`."""

    state: State
    source: str  # the digest of the source that the value was made for
    value: str
    changed_source: str = ""  # the digest of a newer source, once a warning has named the value


class Record(NamedTuple):
    """What is known of an output's values, by key."""

    language: str
    values: Mapping[str, ValueRecord]
    # What a killed job was about to write, where the output is not the file that it made.
    unconfirmed: Mapping[str, ValueRecord] = {}

    def settled(self, digests: Mapping[str, str]) -> "Record":
        """Return the record without unconfirmed lines, given the digest of each value in the file.

        A value that such a line describes may have been typed by a person, so it counts as theirs.
        """
        values = dict(self.values)
        for key, planned in self.unconfirmed.items():
            is_known = key in values and values[key].value == planned.value
            is_there = digests.get(key) == planned.value and planned.state != State.UNTRANSLATED
            if is_there and not is_known:
                values[key] = planned._replace(state=State.HUMAN)
        return Record(self.language, values)


def short_digest(content: bytes | str) -> str:
    """Return the first 64 bits of the content's SHA-256, in hexadecimal."""
    raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(raw).hexdigest()[:16]


def record_path(output: Path) -> Path:
    """Return where an output's record lies. It is hidden, so that Android's build ignores it."""
    target = output.resolve()
    return target.with_name(f".{target.name}.knnmt")


def read_record(output: Path, language: str) -> Record:
    """Return the record of an existing output, or an empty one for `language` if it has none."""
    path = record_path(output)
    if not path.exists():
        return Record(language, {})
    values: dict[str, ValueRecord] = {}
    pending: dict[str, ValueRecord] = {}
    try:
        header, *lines = map(json.loads, filter(bytes.strip, path.read_bytes().splitlines()))
        require_format(header, FORMAT, path)
        for line in lines:
            digests = (str(line.get(field, "")) for field in ValueRecord._fields[1:])
            section = pending if line.get("pending") else values
            section[line["key"]] = ValueRecord(State(line["state"]), *digests)
        language = str(header["language"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UserError(
            f"{path}, the record of {output}, is damaged. Restore it, or delete it: all that the "
            "output holds then counts as people's work."
        ) from None
    if "pending" in header and header["pending"] == short_digest(read_bytes(output)):
        return Record(language, pending)
    return Record(language, values, pending)


@contextmanager
def recording(output: Path, content: bytes, before: Record, after: Record) -> Iterator[None]:
    """Change the record from `before` to `after`, around a block that writes `content` to `output`.

    Two files cannot be replaced at once. So the record holds both versions in between, and the
    content's digest tells a reader which of them describes the output.
    """
    path, header = record_path(output), {"format": FORMAT, "language": after.language}
    final = _json_lines([header, *_lines(after)])
    if path.exists() and path.read_bytes() == final:
        yield
        return
    planned = [line | {"pending": True} for line in _lines(after)]
    write_bytes(
        path, _json_lines([header | {"pending": short_digest(content)}, *_lines(before), *planned])
    )
    yield
    write_bytes(path, final)


def _lines(record: Record) -> list[dict[str, object]]:
    return [
        {"key": key} | {field: text for field, text in known._asdict().items() if text}
        for key, known in record.values.items()
    ]


def _json_lines(lines: list[dict[str, object]]) -> bytes:
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()
