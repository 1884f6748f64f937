"""Finding the pairs of a memory that look misaligned, or are in the wrong language."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from knnmt_exp.engine.checks import Checker, with_percent_last
from knnmt_exp.engine.entities import Entities
from knnmt_exp.engine.icu import general_forms
from knnmt_exp.engine.issues import Issue, Severity, worst
from knnmt_exp.engine.vocabulary import Vocabulary
from knnmt_exp.formats.pair import Pair
from knnmt_exp.language.identification import other_language
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.placeholders.dialects import same_arguments
from knnmt_exp.progress import progress

MAX_AUDITED = 5_000  # characters; a longer pair is a document, and has no keys


class DoubtfulPair(NamedTuple):
    number: int  # among the pairs, from 1
    reason: str


def doubtful_pairs(pairs: Sequence[Pair], languages: LanguagePair) -> list[DoubtfulPair]:
    """Return the pairs whose target does not seem to translate their source.

    Those that only lack or add a number come last, since that is often harmless.
    """
    checker = Checker(languages, Vocabulary(pairs))
    doubtful, minor = list[DoubtfulPair](), list[DoubtfulPair]()
    with progress("checking", len(pairs), "pairs") as bar:
        for number, pair in enumerate(pairs, 1):
            if len(pair.source) + len(pair.target) <= MAX_AUDITED:
                issue = worst(_issues(pair, checker))
                if issue.severity == Severity.FAULT:
                    kind = minor if issue.code == "count_of_numbers" else doubtful
                    kind.append(DoubtfulPair(number, issue.message))
            bar.update()
    return doubtful + minor


def _issues(pair: Pair, checker: Checker) -> Iterator[Issue]:
    source, target = general_forms(Entities(pair.source).text, Entities(pair.target).text)
    source, target = with_percent_last(source, target)
    if pair.plural is None:  # a plural form may leave out its number
        if not same_arguments(source, target):
            yield Issue(Severity.FAULT, "placeholder", "its placeholders differ")
        yield from checker.number_issues(source, target)
    yield from checker.language_issues(source, target)
    if source != target and (language := other_language(source, checker.languages.source)):
        yield Issue(Severity.FAULT, "language", f"its source seems to be in {language}")
    yield from checker.length_issues(source, target)
