"""JSON Lines: Hugging Face's {"translation": {"en": ..., "de": ...}}, or one row on each line."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import JsonValue, TypeAdapter, ValidationError

from knnmt_exp.errors import UserError
from knnmt_exp.formats.columns import HEADER_WITHIN, headed, pairs_in, unclear
from knnmt_exp.formats.languages import sides_of
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import Reading, read_lines

_RECORD = TypeAdapter(dict[str, JsonValue])


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    flat = []
    for record in _records(path, reading):
        if isinstance(texts := record.get("translation"), dict):
            found = sides_of({code: _text(text) for code, text in texts.items()}, reading)
            yield found if isinstance(found, str) else Pair(*found)
        else:
            flat.append(record)
    if flat:
        keys = list(dict.fromkeys(key for record in flat[:HEADER_WITHIN] for key in record))
        rows = [keys, *([_text(record.get(key)) for key in keys] for record in flat)]
        columns = headed(rows[:HEADER_WITHIN], reading, path)
        if not columns or columns.rows_before != 1:
            raise unclear(path, reading, dict(enumerate(keys[:HEADER_WITHIN])))
        yield from pairs_in(rows, columns, reading, path)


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
    return value if isinstance(value, str) else ""
