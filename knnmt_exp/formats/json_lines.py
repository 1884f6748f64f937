"""JSON Lines in Hugging Face's layout: {"translation": {"en": ..., "de": ...}}."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from knnmt_exp.errors import UserError
from knnmt_exp.formats.languages import sides_of
from knnmt_exp.formats.pair import Entry, Pair
from knnmt_exp.formats.text import Reading, read_lines


class _Record(BaseModel):
    translation: dict[str, str | None]


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    for number, line in enumerate(read_lines(path, reading.encoding), 1):
        if not line:
            continue
        try:
            texts = _Record.model_validate_json(line).translation
        except ValidationError as error:
            raise UserError(
                f"Line {number} of {path}: {error.errors()[0]['msg']}. Each line should be "
                f'{{"translation": {{"{reading.src}": "...", "{reading.tgt}": "..."}}}}.'
            ) from None
        found = sides_of({code: text or "" for code, text in texts.items()}, reading)
        yield found if isinstance(found, str) else Pair(*found)
