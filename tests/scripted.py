"""The engine, with a rule in the model's place."""

import re
from dataclasses import dataclass
from typing import Any

from knnmt_exp.decoding.translator import Translation
from knnmt_exp.engine.checks import Checker
from knnmt_exp.engine.drafting import Drafter
from knnmt_exp.engine.glossary import Glossary
from knnmt_exp.engine.matching import Matcher
from knnmt_exp.engine.segments import SegmentTranslator
from knnmt_exp.engine.spelling import Spelling
from knnmt_exp.engine.typography import Typography
from knnmt_exp.engine.vocabulary import Vocabulary
from knnmt_exp.formats.pair import GlossaryEntry, Pair, Segment, gist
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.memory.history import Stored
from knnmt_exp.memory.texts import Edited
from knnmt_exp.nmt.tokenizer import UNKNOWN

LACKING = "{}<§Ö"
WORDS = {"file": "Datei", "files": "Dateien", "open": f"{UNKNOWN}ffne", "save": "sichere"}


class GappedTokenizer:
    def vocabulary(self):
        return ["▁files", "▁close", "▁Veränderung", "▁Köpfe", "▁geöffnet"]

    def __init__(self, lacking):
        self.cannot_read = self.cannot_write = lacking.count


def german(text):
    """Every word of two letters or more changes, and any spacing collapses."""

    def word(match):
        return WORDS.get(match[0].lower(), match[0][::-1].lower())

    return " ".join(re.sub(r"(?<![%\w])[A-Za-z]{2,}\b", word, text).split())


@dataclass(frozen=True)
class Scripted:
    """Applies a rule to what a tokenizer with gaps would let it see."""

    retrieval: Any  # the rule with the memory
    alone: Any
    lacking: str
    cut_short: bool

    def translate(self, lines, mark_unknown):
        seen = (line.translate(dict.fromkeys(map(ord, self.lacking), UNKNOWN)) for line in lines)
        return [Translation((self.retrieval or self.alone)(line), self.cut_short) for line in seen]


def translator(
    rule=german,
    pairs=(("Open it", "Öffne es"),),
    alone=None,
    terms=(),
    src="en",
    tgt="de",
    lacking=LACKING,
    cut_short=False,
    edition=0,
):
    stored, languages = [Pair(*pair) for pair in pairs], LanguagePair.of(src, tgt)
    by_key = {}
    for number, pair in enumerate(stored):
        by_key.setdefault(gist(pair.source), []).append(Stored(edition, 0, number, pair))
    drafter = Drafter(
        Scripted(rule, alone or rule, lacking, cut_short),
        Spelling(GappedTokenizer(lacking), languages.target, map(Edited, stored)),
        lambda *_: stored,
        Checker(languages, Vocabulary(stored)),
        Glossary((GlossaryEntry(*term) for term in terms), languages),
        Typography(languages, stored),
    )
    matcher = Matcher(lambda text: by_key.get(gist(text), []), drafter.spelling.is_word, languages)
    return SegmentTranslator(drafter, matcher)


def outcome(source, *arguments, **options):
    segment = Segment(source) if isinstance(source, str) else source
    return translator(*arguments, **options).translate([segment])[0]
