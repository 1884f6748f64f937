"""Drafting sentences: each is tried in one way after another, until a draft passes the checks."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from knnmt_exp.decoding.translator import Translation, Translator
from knnmt_exp.engine.checks import NUMBER, UNIT, Problem, Severity, echoes, problem_of
from knnmt_exp.engine.glossary import Glossary, Term, problem_with
from knnmt_exp.engine.labels import capitalised, split_ending, tidied
from knnmt_exp.engine.masking import Masked, Part
from knnmt_exp.engine.spelling import Spelling
from knnmt_exp.engine.typography import QUOTES, Typography
from knnmt_exp.formats.pair import Pair
from knnmt_exp.nmt.tokenizer import UNKNOWN
from knnmt_exp.placeholders.grammar import PROTECTED, STAND_IN, has_words, outside
from knnmt_exp.placeholders.masking import replaced

_QUANTITY = re.compile(rf"(?<!\w){NUMBER.pattern}(?:{UNIT.pattern})?(?!\w)")

Decode = Callable[[Translator, Sequence[str]], list[Translation]]


def decode_now(translator: Translator, lines: Sequence[str]) -> list[Translation]:
    return translator.translate(lines, mark_unknown=True)


class Attempt(NamedTuple):
    remembers: bool
    hidden: tuple[re.Pattern[str], ...]
    mark: str = "X{}"
    terms: Literal["left", "hinted", "written in", "hidden"] = "written in"
    as_sentence: bool = False  # on a bare word or fragment, a model may loop or only copy


ATTEMPTS = (
    Attempt(True, (STAND_IN,), terms="left"),  # as the memory has its text
    Attempt(True, (STAND_IN,), terms="hinted"),
    Attempt(True, (STAND_IN,)),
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


class Draft(NamedTuple):
    text: str
    problem: Problem


@dataclass(frozen=True)
class Drafter:
    translator: Translator
    spelling: Spelling
    near: Callable[[str, str], Iterable[Pair]]  # the stored pairs like a source or its draft
    language: str  # of the drafts
    glossary: Glossary = field(default_factory=Glossary)
    typography: Typography = field(default_factory=Typography)
    allows_gaps: bool = False  # whether a draft may have U+FFFD for a character
    decode: Decode = decode_now  # a server's waits for other callers' lines

    def drafts(self, sentences: Sequence[str]) -> dict[str, Draft]:
        """The best for each. At last, the words between protected parts are drafted alone."""
        best = self._attempted(sentences)
        failed = [each for each in best if best[each].problem.severity == Severity.FAULT]
        pieces: list[str] = []
        for sentence in failed:
            _in_pieces(sentence, lambda piece: pieces.append(piece) or piece)  # type: ignore[func-returns-value]
        drafted = self._attempted([piece for piece in pieces if piece not in best]) | best
        for sentence in failed:
            text = _in_pieces(sentence, lambda piece: _text(drafted[piece]))
            if "\0" not in text and problem_of(sentence, text).severity < Severity.FAULT:
                best[sentence] = Draft(text, Problem(Severity.DOUBT, "it was translated in pieces"))
        return best

    def _attempted(self, sentences: Sequence[str]) -> dict[str, Draft]:
        best: dict[str, Draft] = {}
        terms = {sentence: self.glossary.terms_in(sentence) for sentence in sentences}
        tried: set[tuple[str, str, bool]] = set()
        waiting = list(terms)
        for attempt in ATTEMPTS:
            translator = (
                self.translator if attempt.remembers else replace(self.translator, retrieval=None)
            )
            shown = {each: self._shown(each, terms[each], attempt) for each in waiting}
            keys = {each: (each, shown[each].text, not translator.retrieval) for each in waiting}
            fresh = [each for each in waiting if keys[each] not in tried]
            tried.update(keys.values())
            found = self.decode(translator, [shown[each].text for each in fresh]) if fresh else []
            for sentence, translation in zip(fresh, found, strict=True):
                draft = self._checked(sentence, shown[sentence], translation)
                if draft.problem.severity < Severity.TERM:
                    draft = self._judged(sentence, draft, terms[sentence], attempt.remembers)
                best[sentence] = min(
                    best.get(sentence, draft), draft, key=lambda d: d.problem.severity
                )
            waiting = [each for each in waiting if best[each].problem.severity > Severity.REMARK]
        return best

    def _shown(self, sentence: str, terms: list[Term], attempt: Attempt) -> Masked:
        """A model copies a word that is already in the target language, and fits the rest to it."""
        forms = [
            Part(t.start, t.end, t.hint if attempt.terms == "hinted" else t.form) for t in terms
        ]
        parts = forms if attempt.terms == "hidden" else []
        if attempt.terms in ("hinted", "written in"):
            sentence = replaced(sentence, forms)
        if attempt.as_sentence:
            sentence = capitalised(split_ending(sentence)[0]) + ("?" if "?" in sentence else ".")
        patterns = attempt.hidden
        if PROTECTED in patterns and (lacking := self.spelling.damaged_words(sentence)):
            patterns += (lacking,)
        parts += [Part(*m.span(), m[0]) for pattern in patterns for m in pattern.finditer(sentence)]
        return Masked.of(sentence, parts, attempt.mark)

    def _checked(self, source: str, shown: Masked, translation: Translation) -> Draft:
        def failed(reason: str) -> Draft:
            return Draft(source, Problem(Severity.FAULT, reason))

        if translation.cut_short or not translation.text:
            return failed("the model did not finish it")
        text = shown.restore(self.spelling.restore(translation.text, shown.text))
        if text is None:
            return failed("a placeholder did not survive")
        text = self.typography.applied(source, tidied(source, text, self.language))
        if lost := (self.spelling.lacking(source) - self.spelling.lacking(text)).keys() - set(
            QUOTES
        ):
            return failed(f"the model cannot write {' '.join(lost)}")
        if text.count(UNKNOWN) > source.count(UNKNOWN) and not self.allows_gaps:
            word = next(word for word in text.split() if UNKNOWN in word)
            return failed(f"the model cannot write a character of “{word}”")
        return Draft(text, problem_of(source, text))

    def _judged(self, source: str, draft: Draft, terms: list[Term], remembers: bool) -> Draft:
        problems = [draft.problem, problem_with(terms, draft.text)]
        if remembers and echoes(source, draft.text, self.near(source, draft.text)):
            problems.append(
                Problem(Severity.DOUBT, "it is the stored translation of a different source")
            )
        return Draft(draft.text, max(problems, key=lambda problem: problem.severity))


def _in_pieces(sentence: str, translate: Callable[[str], str]) -> str:
    def piece(text: str) -> str:
        words = re.search(r"[^\W\d_].*[^\W\d_]", text)
        if not words or not has_words(text):
            return text
        return text[: words.start()] + translate(words[0]) + text[words.end() :]

    return outside(sentence, piece)


def _text(draft: Draft) -> str:
    return "\0" if draft.problem.severity == Severity.FAULT else draft.text
