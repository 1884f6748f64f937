"""Reading a glossary: a termbase, a table of terms, or any other corpus."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

from knnmt_exp.corpus.files import entries_of, label_of
from knnmt_exp.corpus.finding import Files, Named, corpora_in
from knnmt_exp.corpus.regions import in_wanted_region
from knnmt_exp.errors import UserError
from knnmt_exp.formats import kind_of, tbx
from knnmt_exp.formats.columns import RowPair
from knnmt_exp.formats.glossary import Status, Term, term_of
from knnmt_exp.formats.languages import LabelledPair
from knnmt_exp.formats.pair import GlossaryEntry
from knnmt_exp.formats.text import Reading, require_segments


def read_glossary(path: Named, reading: Reading) -> list[GlossaryEntry]:
    """Return each term's renderings: the preferred one first, and the forbidden ones last.

    Terms keep the order of the file. Raises UserError if a status is unknown, or if there is no
    term for the two languages.
    """
    corpora, label = corpora_in(path, reading), label_of(path)
    reading = reading._replace(among_others=len(corpora) > 1)
    terms = [term for files in corpora for term in _terms(files, path, reading)]
    require_segments(label, (max(term.source, term.target, key=len) for term in terms))
    # A region that only forbids a word still needs the renderings of its language in general.
    kept = in_wanted_region(
        [term.language for term in terms],
        lambda number: (terms[number].source, terms[number].status is Status.FORBIDDEN),
        reading.tgt,
        label,
    )
    by_source = defaultdict(list)
    for term in compress(terms, kept):
        by_source[term.source].append(term)
    if not by_source:
        raise UserError(
            f"{label} holds no term from {reading.src} to {reading.tgt}. "
            "Check data.src and data.tgt."
        )
    entries = (
        GlossaryEntry(term.source, term.target, term.status is Status.FORBIDDEN)
        for renderings in by_source.values()
        for term in sorted(renderings, key=lambda term: term.status)
    )
    return list(dict.fromkeys(entries))


def _terms(files: Files, named: Named, reading: Reading) -> Iterator[Term]:
    if kind_of(files[0]) == "tbx" and files[0].is_file():
        yield from tbx.terms(files[0], reading)
        return
    for entry in entries_of(files, named, reading):
        if isinstance(entry, RowPair):
            yield from filter(None, [term_of(entry)])
        elif not isinstance(entry, str) and entry.source.strip() and entry.target.strip():
            language = entry.language if isinstance(entry, LabelledPair) else ""
            yield Term(entry.source.strip(), entry.target.strip(), language=language)
