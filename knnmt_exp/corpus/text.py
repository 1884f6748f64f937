"""Plain text: one segment a line, one file a language."""

from pathlib import Path

import webencodings

from knnmt_exp.errors import UserError


def read_lines(path: Path, encoding: str) -> list[str]:
    """The file's lines, stripped. A byte-order mark overrides `encoding`."""
    try:
        text, _ = webencodings.decode(path.read_bytes(), encoding, errors="strict")
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} is not {error.encoding} text (byte {error.start}). "
            "Name its encoding, as in data.encoding=windows-1252."
        ) from None
    # Not splitlines: a U+2028, form feed or stray CR inside a segment would shift the alignment.
    line_end = "\n" if "\n" in text else "\r"
    return [line.strip() for line in text.removesuffix(line_end).split(line_end)] if text else []


def read_aligned(source: Path, target: Path, encoding: str) -> tuple[list[str], list[str]]:
    sources, targets = read_lines(source, encoding), read_lines(target, encoding)
    shared = min(len(sources), len(targets))
    if any(sources[shared:]) or any(targets[shared:]):
        raise UserError(
            f"{source} has {len(sources)} lines and {target} has {len(targets)}. "
            "Line n of one must translate line n of the other."
        )
    return sources[:shared], targets[:shared]
