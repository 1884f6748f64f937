"""Progress bars for long work."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, total: int, unit: str, done: int = 0) -> "tqdm[Any]":
    """A bar on standard error that stays out of quick work and is sparing in a log file."""
    pause = 1 if sys.stderr.isatty() else 20
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=f" {unit}",
        leave=False,
        delay=pause,
        mininterval=pause,
        maxinterval=3 * pause,
    )
