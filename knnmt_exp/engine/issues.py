"""What a check finds wrong with a translation."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Severity(IntEnum):
    NONE = 0
    REMARK = 1  # the draft is flagged
    DOUBT = 2  # likewise, unless another attempt does better
    TERM = 3  # likewise, though any other doubt is preferred to it
    FAULT = 4  # the draft is not used


class Issue(NamedTuple):
    severity: Severity = Severity.NONE
    code: str = ""  # its kind, such as "number"
    message: str = ""  # for a reviewer; it reads on after "Check:"


NO_ISSUE = Issue()


def worst(issues: Iterable[Issue]) -> Issue:
    """Return the first of the most severe, or `NO_ISSUE`."""
    return max(issues, key=lambda issue: issue.severity, default=NO_ISSUE)
