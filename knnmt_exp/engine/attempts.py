"""The ways to show a sentence to the model, from the most natural to the most guarded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal, NamedTuple

import regex

from knnmt_exp.engine.glossary import Term
from knnmt_exp.engine.labels import capitalised
from knnmt_exp.engine.spelling import Spelling
from knnmt_exp.language.numerals import NUMERAL
from knnmt_exp.language.plurals import plural_forms
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.language.units import UNIT_AFTER_NUMBER
from knnmt_exp.placeholders.grammar import COUNT, MAX_WORD, PLACEHOLDER, PROTECTED, STAND_IN
from knnmt_exp.placeholders.masking import Masks, Span, replaced

_QUANTITY = regex.compile(
    rf"(?<![\p{{Cased}}\d_])(?:{NUMERAL.pattern})(?:{UNIT_AFTER_NUMBER.pattern}|\s?[apAP][mM])?"
    r"(?![\p{Cased}\d_])"
)
_BEFORE_WORD = regex.compile(r" \p{L}")
_SOME_COUNT = 7  # and the numbers after it stand for counts that have no example


class Sentence(NamedTuple):
    """What the model drafts in one go."""

    text: str
    sample_count: int | None = None  # for a plural form, a number that the form covers


class Attempt(NamedTuple):
    retrieves: bool
    hidden: tuple[regex.Pattern[str], ...]
    mark: str = "X{}"
    terms: Literal["left", "hinted", "written in", "hidden"] = "written in"
    as_sentence: bool = False  # on a bare word or fragment, a model may loop or only copy
    # Shown as "7 files", "{count} files" is not read as a label and its value.
    counts: Literal["as written", "numbers if needed", "numbers", "one"] = "as written"


ATTEMPTS = (
    Attempt(True, (STAND_IN,), terms="left", counts="numbers if needed"),
    Attempt(True, (STAND_IN,), terms="left"),  # as the memory has its text
    Attempt(True, (STAND_IN,), terms="hinted"),
    Attempt(True, (STAND_IN,)),
    Attempt(True, (PROTECTED,), counts="numbers"),
    Attempt(True, (PROTECTED,), counts="one"),
    Attempt(True, (PROTECTED,)),
    Attempt(True, (PROTECTED, _QUANTITY)),
    Attempt(True, (PROTECTED,), "70{}"),
    Attempt(True, (PROTECTED,), as_sentence=True),
    Attempt(False, (STAND_IN,)),
    Attempt(False, (PROTECTED,)),
    Attempt(False, (PROTECTED,), as_sentence=True),
    Attempt(True, (PROTECTED,), terms="hidden"),
    Attempt(False, (PROTECTED, _QUANTITY), "[{}]", "hidden"),
    Attempt(False, (PROTECTED, _QUANTITY), "X{}", "hidden"),
    Attempt(False, (PROTECTED,), "70{}", "hidden"),
)


@dataclass(frozen=True)
class ModelInput:
    """A sentence as one attempt shows it, with fragile parts behind marks that a model copies."""

    text: str
    _masks: Masks
    _padding: dict[str, tuple[bool, bool]]  # by mark, whether we put a space before and after it

    @classmethod
    def of(
        cls,
        sentence: Sentence,
        terms: Sequence[Term],
        attempt: Attempt,
        languages: LanguagePair,
        spelling: Spelling,
    ) -> "ModelInput":
        """A model copies a term that is already in the target language, and fits the rest to it."""
        text, rules = sentence.text, languages.source
        forms = [
            Span(term.start, term.end, term.hint if attempt.terms == "hinted" else term.form)
            for term in terms
            if term.form
        ]
        parts = forms if attempt.terms == "hidden" else []
        if attempt.terms in ("hinted", "written in"):
            text = replaced(text, forms)
        if attempt.as_sentence:
            mark = rules.mark("question" if rules.ending_of(text) == "question" else "stop")
            text = capitalised(rules.split_ending(text)[0], rules) + mark
        patterns = attempt.hidden
        # Data would only stall the model.
        parts += [Span(*m.span(), m[0]) for m in PROTECTED.finditer(text) if len(m[0]) > MAX_WORD]
        if PROTECTED in patterns and (damaged := spelling.damaged_words(text)):
            patterns += (damaged,)
        parts += [Span(*m.span(), m[0]) for pattern in patterns for m in pattern.finditer(text)]
        sample = 1 if attempt.counts == "one" else sentence.sample_count
        counts = _counts_in(text, sentence.sample_count) if attempt.counts != "as written" else []
        if attempt.counts == "numbers if needed":
            # Otherwise the placeholder is better as the memory has it.
            decides_form = sample is not None and len(plural_forms(languages.target.tag)) > 2
            counts = [
                c for c in counts if decides_form or c.text == "%n" or spelling.lacking(c.text)
            ]
        return cls._masked(text, [*counts, *parts], attempt.mark, counts, sample)

    @classmethod
    def _masked(
        cls, text: str, parts: list[Span], style: str, counts: list[Span], sample: int | None
    ) -> "ModelInput":
        masks, padding, marks, counted = Masks(text, style), {}, [], set(counts)
        examples = [sample] if sample is not None and sample < 1_000 else []
        numbers = chain(examples, count(_SOME_COUNT))
        for part in _joined(parts):
            mark = masks.hide(part.text, numbers if part in counted else None)
            before, after = text[part.start - 1 : part.start], text[part.end : part.end + 1]
            padding[mark] = before.isalnum(), after.isalnum()  # so that the model sees whole words
            left, right = (" " if is_padded else "" for is_padded in padding[mark])
            marks.append(part._replace(text=left + mark + right))
        return cls(replaced(text, marks), masks, padding)

    def restore(self, translation: str) -> str:
        """Return the translation with its hidden parts. Raises LostMarkError if a mark is lost."""
        pieces = self._masks.split(translation)
        for place in range(1, len(pieces), 2):
            left, right = self._padding[pieces[place]]
            pieces[place] = self._masks.hidden[pieces[place]]
            if left:
                pieces[place - 1] = pieces[place - 1].rstrip(" ")
            if right:
                pieces[place + 1] = pieces[place + 1].lstrip(" ")
        return "".join(pieces)


def _counts_in(text: str, sample_count: int | None) -> list[Span]:
    """Return the placeholders that count the word after them.

    In a plural form, that is its first argument before a word if none is named as a count.
    """
    before_words = [
        match
        for match in PLACEHOLDER.finditer(text)
        if _BEFORE_WORD.match(text, match.end())
        and not text[match.start() - 1 : match.start()].isalnum()
    ]
    counts = [match for match in before_words if COUNT.fullmatch(match[0])]
    if sample_count is not None and not COUNT.search(text):
        arguments = [m for m in PLACEHOLDER.finditer(text) if not m["tag"] or m[0][0] == "⟦"]
        counts = [match for match in before_words if [match[0]] == [m[0] for m in arguments[:2]]]
    return [Span(*match.span(), match[0]) for match in counts]


def _joined(parts: Iterable[Span]) -> list[Span]:
    """Join the parts that touch, and drop any that overlaps an earlier one."""
    runs: list[list[Span]] = []
    for part in sorted(parts, key=lambda part: (part.start, -part.end)):
        if not runs or part.start > runs[-1][-1].end:
            runs.append([part])
        elif part.start == runs[-1][-1].end:
            runs[-1].append(part)
    return [Span(run[0].start, run[-1].end, "".join(part.text for part in run)) for run in runs]
