"""Checking a translation that a person wrote: an exact match, or a pair on its way into a store."""

from collections.abc import Iterator

from knnmt_exp.engine.checks import Checker
from knnmt_exp.engine.entities import Entities
from knnmt_exp.engine.glossary import Glossary
from knnmt_exp.engine.icu import general_forms
from knnmt_exp.engine.issues import Issue, Severity, worst
from knnmt_exp.engine.matching import Match
from knnmt_exp.formats.pair import Segment
from knnmt_exp.placeholders.dialects import is_strftime

# A fault of these kinds shows that the stored text does not translate this source.
MISALIGNED = ("number", "language", "copy")
# A plural form may leave out its number or put it in words. Other faults were checked on lookup.
_FREE_IN_PLURALS = ("placeholder", "number", "count_of_numbers")


def match_issue(segment: Segment, match: Match, checker: Checker, glossary: Glossary) -> Issue:
    """Return the worst issue of an exact match, by the checks that drafts pass."""
    return worst(_issues(segment, match, checker, glossary))


def is_unusable(match: Match, issue: Issue) -> bool:
    """Return whether a match is set aside for a draft.

    A pair that was added to the store is always used, since it may be a deliberate correction.
    """
    return issue.severity == Severity.FAULT and issue.code in MISALIGNED and not match.was_added


def _issues(
    segment: Segment, match: Match, checker: Checker, glossary: Glossary
) -> Iterator[Issue]:
    source, text = general_forms(Entities(segment.text).text, Entities(match.text).text)
    slot = match.pair.plural
    issues = [
        issue
        for issue in checker.issues(source, text)
        if not (slot is not None and issue.code in _FREE_IN_PLURALS) and not is_strftime(source)
    ]
    # A number that changes with its unit has been converted, which a translator may do.
    yield from sorted(
        issues, key=lambda issue: (issue.code != "unit", issue.code not in MISALIGNED)
    )
    if match.may_be_acronym:
        yield Issue(Severity.REMARK, "capitals", "it was matched as a word, and may be an acronym")
    yield glossary.issue_with(glossary.terms_in(source), text, is_draft=False)
    if match.has_rivals:
        message = "the memory has several translations, for other contexts"
        yield Issue(Severity.DOUBT, "context", message)
    if None not in (slot, segment.plural) and slot != segment.plural:
        yield Issue(Severity.REMARK, "plural", "it was stored for another plural form")
