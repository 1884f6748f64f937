"""JSON Lines: Hugging Face's {"translation": {"en": ..., "de": ...}}, or one row on each line."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import JsonValue, TypeAdapter, ValidationError

from knnmt_exp.errors import UserError
from knnmt_exp.formats.columns import HEADER_WITHIN, pairs_under_header
from knnmt_exp.formats.languages import LabelledPair, sides_of
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import Reading, read_lines

_RECORD = TypeAdapter(dict[str, JsonValue])


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield each line's pair, or the reason to leave it out."""
    flat = []
    for record in _records(path, reading):
        if isinstance(texts := record.get("translation"), dict):
            sides = sides_of({code: _text(text) for code, text in texts.items()}, reading)
            if isinstance(sides, str):
                yield sides
            else:
                yield LabelledPair.of(Pair(sides.source, sides.target), sides.language)
        else:
            flat.append(record)
    if flat:
        keys = list(dict.fromkeys(key for record in flat[:HEADER_WITHIN] for key in record))
        rows = [keys, *([_text(record.get(key)) for key in keys] for record in flat)]
        yield from pairs_under_header(rows, path, reading)


def _records(path: Path, reading: Reading) -> Iterator[dict[str, JsonValue]]:
    for number, line in enumerate(read_lines(path, reading.encoding), 1):
        try:
            yield from [_RECORD.validate_json(line)] if line else []
        except ValidationError as error:
            raise UserError(
                f"Line {number} of {path}: {error.errors()[0]['msg']}. Each line should be like "
                f'{{"{reading.src}": "...", "{reading.tgt}": "..."}}.'
            ) from None


def _text(value: JsonValue) -> str:
    """Return a string as it is, and a truth value in words. Nothing else is text."""
    return str(value) if isinstance(value, str | bool) else ""
