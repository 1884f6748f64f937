"""What transformers found out about a checkpoint, kept for the next start.

Importing transformers takes longer than all the rest of a short job. A note holds no weights and
none of the user's text, and one that is missing or cannot be written costs only time.
"""

import json
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from knnmt_exp.artifacts.digest import digest, file_digest
from knnmt_exp.artifacts.files import write_text
from knnmt_exp.language import codes

MAX_NOTES = 64


@cache
def _authors() -> list[str]:
    """What a note depends on beside its subject."""
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), *here.glob("families/*.py"), Path(codes.__file__)])
    return [version("transformers"), version("tokenizers"), *map(file_digest, sources)]


def _path(subject: object) -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    folder = os.environ.get("KNNMT_NOTES_DIR") or caches / "knnmt_exp"
    return Path(folder) / f"note-{digest([subject, _authors()])}.json"


def recall(subject: object) -> Any:
    """None if there is no note."""
    with suppress(OSError, ValueError, RuntimeError):
        return json.loads(_path(subject).read_bytes())


def note(subject: object, content: object) -> None:
    with suppress(OSError, RuntimeError):
        path = _path(subject)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, json.dumps(content))
        for old in sorted(path.parent.glob("note-*.json"), key=os.path.getmtime)[:-MAX_NOTES]:
            old.unlink()
