"""Probes of faithfulness: stored sentences with one change that a translation must follow."""

import random
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from knnmt_exp.formats.pair import Pair, normalised
from knnmt_exp.language.negation import Negation, negation_in

Kind = Literal["numbers_lost", "negations_invented", "negations_lost"]
MOST: dict[Kind, int] = {"numbers_lost": 120, "negations_invented": 80, "negations_lost": 80}
WORDS = range(5, 25)
_NUMBER = re.compile(r"(?<![\w.,/-])\d+(?![\w/-]|[.,]\d)", re.ASCII)


class Probe(NamedTuple):
    kind: Kind  # named after its fault
    stored: Pair
    source: str
    target: str = ""  # the stored one with the same change, where that is plain
    number: str = ""


def make_probes(pairs: Iterable[Pair], src: str, tgt: str, seed: int) -> list[Probe]:
    """Every probe that the pairs allow, in a seeded order. None is itself a stored source."""
    chance, by_source = random.Random(seed), {normalised(pair.source): pair for pair in pairs}
    ours, theirs = negation_in(src), negation_in(tgt)
    probes: list[Probe] = []
    for pair in by_source.values():
        if _words(pair.source) in WORDS:
            probes += _changed_number(pair, chance)
            probes += _changed_negation(pair, ours, theirs) if ours and theirs else []
    chance.shuffle(probes)
    return [probe for probe in probes if normalised(probe.source) not in by_source]


def sample(probes: Iterable[Probe]) -> list[Probe]:
    every = list(probes)
    return [p for kind, most in MOST.items() for p in [p for p in every if p.kind == kind][:most]]


def is_fault(probe: Probe, translation: str, tgt: str) -> bool:
    if probe.kind == "numbers_lost":
        return probe.number not in re.findall(r"\d+", translation)
    negation = negation_in(tgt)
    negated = bool(negation and negation.count(translation))
    return negated == (probe.kind == "negations_invented")


def _words(text: str) -> int:
    """In a script without spaces, two characters make a word."""
    return len(
        re.findall(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+", text)
    )


def _changed_number(pair: Pair, chance: random.Random) -> Iterator[Probe]:
    """One that stands once on each side becomes another of its length."""
    sides = [re.findall(r"\d+", text) for text in pair[:2]]
    once = [
        number
        for number in _NUMBER.findall(pair.source)
        if number in _NUMBER.findall(pair.target) and all(s.count(number) == 1 for s in sides)
    ]
    if once:
        old = chance.choice(once)
        new = str(chance.randrange(max(2, 10 ** (len(old) - 1)), 10 ** len(old)))
        if new not in sides[0] + sides[1]:
            source, target = (re.sub(rf"(?<!\d){old}(?!\d)", new, text) for text in pair[:2])
            yield Probe("numbers_lost", pair, source, target, new)


def _changed_negation(pair: Pair, ours: Negation, theirs: Negation) -> Iterator[Probe]:
    counts = ours.count(pair.source), theirs.count(pair.target)
    if counts == (1, 1) and (source := ours.removed(pair.source)):
        yield Probe("negations_invented", pair, source, theirs.removed(pair.target))
    if counts == (0, 0) and (source := ours.added(pair.source)):
        yield Probe("negations_lost", pair, source)
