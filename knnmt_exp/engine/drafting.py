"""Drafting sentences: each is tried in one way after another, until a draft passes the checks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import regex

from knnmt_exp.decoding.translator import Translation, Translator
from knnmt_exp.engine.attempts import ATTEMPTS, Attempt, ModelInput, Sentence
from knnmt_exp.engine.checks import Checker
from knnmt_exp.engine.glossary import Glossary, Term
from knnmt_exp.engine.issues import Issue, Severity, worst
from knnmt_exp.engine.markup_checks import LOST_PLACEHOLDER
from knnmt_exp.engine.repairs import Liberty, repaired, with_local_numbers
from knnmt_exp.engine.spelling import Spelling
from knnmt_exp.engine.typography import QUOTES, Typography
from knnmt_exp.formats.pair import Pair
from knnmt_exp.language.numerals import NUMERAL
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.nmt.tokenizer import UNKNOWN
from knnmt_exp.placeholders.grammar import blanked, has_words
from knnmt_exp.placeholders.masking import LostMarkError, Span, replaced

_BETWEEN_PROTECTED = regex.compile(r"\p{L}[^\0]*[\p{L}\p{M}]")
_IN_PIECES = Issue(Severity.DOUBT, "pieces", "it was translated in pieces")
_ECHO = Issue(Severity.DOUBT, "echo", "it is the stored translation of a different source")

Decode = Callable[[Translator, Sequence[str]], list[Translation]]


def decode_now(translator: Translator, lines: Sequence[str]) -> list[Translation]:
    return translator.translate(lines, mark_unknown=True)


class Draft(NamedTuple):
    text: str
    issue: Issue  # its worst

    @property
    def has_failed(self) -> bool:
        return self.issue.severity == Severity.FAULT


@dataclass(frozen=True)
class Drafter:
    translator: Translator
    spelling: Spelling
    near: Callable[[str, str], Iterable[Pair]]  # the stored pairs like a source or its draft
    checker: Checker
    glossary: Glossary
    typography: Typography
    allows_gaps: bool = False  # whether a draft may have U+FFFD for a character
    decode: Decode = decode_now  # a server's waits for other callers' lines

    @property
    def languages(self) -> LanguagePair:
        return self.checker.languages

    def drafts(self, sentences: Sequence[Sentence]) -> dict[Sentence, Draft]:
        """Return the best draft of each sentence.

        Where every attempt fails, the words between its protected parts are drafted alone.
        """
        best = self._attempted(sentences)
        failed = {s: _pieces_of(s.text) for s, draft in best.items() if draft.has_failed}
        pieces = [Sentence(piece.text) for spans in failed.values() for piece in spans]
        drafted = self._attempted([piece for piece in pieces if piece not in best]) | best
        for sentence, spans in failed.items():
            drafts = [drafted[Sentence(piece.text)] for piece in spans]
            changes = (s._replace(text=d.text) for s, d in zip(spans, drafts, strict=True))
            text = replaced(sentence.text, changes)
            text = with_local_numbers(sentence.text, text, self.languages)
            whole = Draft(text, self.checker.worst_issue(sentence.text, text))
            if not any(draft.has_failed for draft in (whole, *drafts)):
                best[sentence] = Draft(text, _IN_PIECES)
        return best

    def _attempted(self, sentences: Sequence[Sentence]) -> dict[Sentence, Draft]:
        best: dict[Sentence, Draft] = {}
        terms = {sentence: self.glossary.terms_in(sentence.text) for sentence in sentences}
        tried: set[tuple[Sentence, str, bool]] = set()
        waiting = list(terms)
        without_retrieval = replace(self.translator, retrieval=None)
        for attempt in ATTEMPTS:
            translator = self.translator if attempt.retrieves else without_retrieval
            inputs = {}
            for sentence in waiting:
                shown = ModelInput.of(
                    sentence, terms[sentence], attempt, self.languages, self.spelling
                )
                if (key := (sentence, shown.text, not translator.retrieval)) not in tried:
                    tried.add(key)
                    inputs[sentence] = shown
            lines = [shown.text for shown in inputs.values()]
            translations = self.decode(translator, lines) if lines else []
            for (sentence, shown), translation in zip(inputs.items(), translations, strict=True):
                draft = self._checked(sentence.text, shown, translation, attempt)
                if not draft.has_failed:
                    draft = self._judged(sentence.text, draft, terms[sentence], attempt.retrieves)
                if sentence not in best or draft.issue.severity < best[sentence].issue.severity:
                    best[sentence] = draft
            waiting = [s for s in waiting if best[s].issue.severity > Severity.REMARK]
        return best

    def _checked(
        self, source: str, shown: ModelInput, translation: Translation, attempt: Attempt
    ) -> Draft:
        """Return the translation as a draft: restored, repaired and checked against its source."""

        def failed(code: str, message: str) -> Draft:
            return Draft(source, Issue(Severity.FAULT, code, message))

        def allows(liberty: Liberty) -> bool:  # not if our own capital or stop caused it
            return not attempt.as_sentence and self.typography.allows(liberty)

        if translation.cut_short or not translation.text:
            return failed("unfinished", "the model did not finish it")
        spelled, guesses = self.spelling.restore(translation.text, shown.text)
        try:
            text = repaired(source, shown.restore(spelled), self.languages, allows)
        except LostMarkError:
            return Draft(source, LOST_PLACEHOLDER)
        text = self.typography.applied(source, text)
        prose = NUMERAL.sub("", source)  # whose separators are the target's business
        lacking = self.spelling.lacking(prose) - self.spelling.lacking(text)
        if lost := [c for c in lacking if c not in QUOTES and self._must_survive(c)]:
            return failed("character", f"the model cannot write {' '.join(lost)}")
        if text.count(UNKNOWN) > source.count(UNKNOWN) and not self.allows_gaps:
            word = next(word for word in text.split() if UNKNOWN in word)
            return failed("character", f"the model cannot write a character of “{word}”")
        guessed = (
            Issue(Severity.REMARK, "character", f"the first letter of “{word}” is a guess")
            for word in guesses
        )
        return Draft(text, worst([*self.checker.issues(source, text), *guessed]))

    def _must_survive(self, character: str) -> bool:
        """A letter of another script than the target's is part of a word that is translated."""
        return not character.isalpha() or bool(self.languages.target.letter.match(character))

    def _judged(self, source: str, draft: Draft, terms: list[Term], retrieves: bool) -> Draft:
        """Return the draft with any worse issue that the glossary or the memory shows."""
        issues = [draft.issue, self.glossary.issue_with(terms, draft.text)]
        if retrieves and self.checker.echoes(source, draft.text, self.near(source, draft.text)):
            issues.append(_ECHO)
        return Draft(draft.text, worst(issues))


def _pieces_of(sentence: str) -> list[Span]:
    """Return each stretch of words between protected parts."""
    stretches = _BETWEEN_PROTECTED.finditer(blanked(sentence))
    return [Span(*match.span(), match[0]) for match in stretches if has_words(match[0])]
