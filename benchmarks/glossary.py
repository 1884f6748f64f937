"""How often a glossary's terms reach the translation of a German catalog's sentences."""

import argparse
import random
import re
from pathlib import Path

from sacrebleu import corpus_chrf
from tabulate import tabulate

from knnmt_exp import pipeline
from knnmt_exp.corpus.files import read_corpus
from knnmt_exp.formats import Reading

# None is the word that t5-small or the usual catalogs would choose.
TERMS = {
    **{"file": "Akte", "directory": "Ablage", "user": "Anwender", "error": "Störung"},
    **{"option": "Schalter", "server": "Dienstrechner", "message": "Mitteilung"},
    **{"command": "Anweisung", "value": "Betrag", "password": "Losung", "branch": "Ast"},
    **{"object": "Gegenstand", "argument": "Übergabewert", "connection": "Leitung"},
    **{"link": "Querverweis", "version": "Fassung", "list": "Aufstellung", "path": "Fundort"},
    **{"repository": "Depot", "commit": "Abgabe", "index": "Register", "patch": "Flicken"},
    **{"tag": "Etikett", "key": "Kennung", "line": "Reihe", "format": "Schreibweise"},
    **{"header": "Vorspann", "size": "Umfang", "character": "Letter"},
    **{"working tree": "Werkbank"},
}


def carries(translation: str, term: str) -> bool:
    """Written apart from the engine's own check."""
    plain = str.maketrans("äöü", "aou", "_&")
    return term.lower().translate(plain) in translation.lower().translate(plain)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.glossary", description=__doc__)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("--each", type=int, default=5, help="sentences for each term")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks/glossary"))
    given = parser.parse_args()
    pairs = read_corpus("catalog", given.catalog, Reading("en", "de")).pairs()
    pairs = [
        p for p in pairs if re.fullmatch(r"[\w%' ,.:]{20,120}", p.source) and p.target.isprintable()
    ]
    random.Random(given.seed).shuffle(pairs)
    stored, sources = pairs[:500], list(dict.fromkeys(pair.source for pair in pairs[500:]))
    patterns = {
        term: re.compile(rf"(?<!\w\.)\b{term.rstrip('y')}(?:y|ies|e?s)?\b(?!\.\w)", re.I)
        for term in TERMS
    }
    chosen = [
        s for each in patterns.values() for s in list(filter(each.search, sources))[: given.each]
    ]
    others = [s for s in sources if not any(each.search(s) for each in patterns.values())][:50]
    chosen = list(dict.fromkeys(chosen))

    given.out.mkdir(parents=True, exist_ok=True)
    for name, rows in (("memory", [pair[:2] for pair in stored]), ("terms", TERMS.items())):
        (given.out / f"{name}.tsv").write_text(
            "".join(f"{a}\t{b}\n" for a, b in [("en", "de"), *rows])
        )
    settings = {"data": {"train": given.out / "memory.tsv"}, "cache_dir": given.out / "cache"}
    plain, guided = (
        pipeline.engine(pipeline.Settings.from_dict(settings | extra)).translate(chosen + others)
        for extra in ({}, {"glossary": given.out / "terms.tsv"})
    )
    wanted = [[TERMS[term] for term, each in patterns.items() if each.search(s)] for s in chosen]
    references = {pair.source: pair.target for pair in pairs}
    rows = [
        {
            "glossary": name,
            "sentences with terms": len(chosen),
            "carry all, %": 100
            * sum(
                all(carries(o.text, t) for t in terms)
                for o, terms in zip(found, wanted, strict=False)
            )
            / len(chosen),
            "flagged": sum(bool(each.problem) for each in found[: len(chosen)]),
            "chrF": corpus_chrf(
                [o.text for o in found[: len(chosen)]], [[references[s] for s in chosen]]
            ).score,
            f"of {len(others)} others, changed": sum(
                a != b for a, b in zip(plain[len(chosen) :], found[len(chosen) :], strict=True)
            ),
        }
        for name, found in (("without", plain), ("with", guided))
    ]
    lines = (
        f"{s}\n  {a.text}\n  {b.text} {b.problem}\n"
        for s, a, b in zip(chosen, plain, guided, strict=False)
    )
    (given.out / "translations.txt").write_text("".join(lines))
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
