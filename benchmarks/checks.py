"""Treat the translators' own text in real catalogs as drafts, and count the engine's objections.

Half of each catalog's entries serve as the memory, from which the engine learns its typography
and vocabulary. The other half is repaired and checked as a model's draft would be. "Copies" are
those of the objections whose translation is just the English source.
"""

import argparse
import random
import sys
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.engine.checks import Checker
from knnmt_exp.engine.entities import Entities
from knnmt_exp.engine.issues import Severity
from knnmt_exp.engine.labels import split_accelerator, without_marker
from knnmt_exp.engine.repairs import repaired
from knnmt_exp.engine.typography import Typography
from knnmt_exp.engine.vocabulary import Vocabulary
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Pair, Reading
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.placeholders.grammar import has_words


def as_the_model_sees(pair: Pair) -> tuple[str, str]:
    """Return both sides on one line, without accelerators and with entities read."""
    source, accelerator = split_accelerator(pair.source, lambda word: True)
    target = without_marker(pair.target, accelerator.marker) if accelerator else pair.target
    source, target = (
        " ".join(filter(None, Entities(text).text.replace("\n", " ").replace("\t", " ").split(" ")))
        for text in (source, target)
    )
    return source, target


def fates(pairs: list[Pair], language: str, shown: set[str]) -> Counter[str]:
    random.Random(1).shuffle(pairs)
    memory, drafts = pairs[::2], pairs[1::2]
    languages = LanguagePair.of("en", language)
    checker, typography = Checker(languages, Vocabulary(memory)), Typography(languages, memory)
    counts = Counter[str]()
    for source, target in map(as_the_model_sees, drafts):
        if not has_words(source):  # such an entry is copied, and never drafted
            continue
        text = typography.applied(source, repaired(source, target, languages, typography.allows))
        issue = checker.worst_issue(source, text)
        if issue.severity == Severity.FAULT:
            fate = "rejected"
        else:
            fate = "changed" if text != target else "flagged" if issue.severity else "passed"
        counts.update(["entries", fate])
        counts["flagged"] += fate == "changed" and bool(issue.severity)
        counts["copies"] += source == target and fate != "passed"
        if fate in shown:
            verdict = repr(text) if fate == "changed" else f"{issue.code}: {issue.message}"
            print(f"{language}\t{fate}\t{verdict}\t{source!r}\t{target!r}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.checks", description=__doc__)
    add = parser.add_argument
    add("catalogs", nargs="+", help="paths of PO or MO files, with {} for the language")
    add("--languages", nargs="+", required=True)
    add("--show", nargs="*", default=[], choices=["changed", "rejected", "flagged"])
    given, rows = parser.parse_args(), []
    for language in given.languages:
        files = filter(Path.is_file, (Path(path.format(language)) for path in given.catalogs))
        counts = Counter[str]()
        for file in files:
            try:
                pairs = read_corpus("catalog", file, Reading("en", language)).pairs()
            except UserError as error:  # some catalogs have no translation yet
                print(error, file=sys.stderr)
                continue
            # A plural form may leave out its number, and a draft is never asked to.
            counts += fates([p for p in pairs if p.plural is None], language, set(given.show))
        shares = {
            f"{fate} %": 100 * counts[fate] / counts["entries"]
            for fate in ("changed", "rejected", "flagged", "copies")
        }
        rows.append({"language": language, "entries": counts["entries"], **shares})
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
