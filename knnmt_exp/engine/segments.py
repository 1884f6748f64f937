"""Translation that is fit for a file: exact matches first, and nothing lost on the way."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from knnmt_exp.engine import icu
from knnmt_exp.engine.checks import Severity
from knnmt_exp.engine.drafting import Draft, Drafter
from knnmt_exp.engine.glossary import problem_with
from knnmt_exp.engine.labels import Label
from knnmt_exp.engine.layout import Layout
from knnmt_exp.engine.matching import exact_match
from knnmt_exp.formats.pair import Outcome, Pair, Segment
from knnmt_exp.placeholders.grammar import blanked, has_words, same_arguments

_SENTENCE = re.compile(r"\w(?: [a-z]++,?){3}")  # and so no name, which may well stay as it is


@dataclass(frozen=True)
class SegmentTranslator:
    """Works with one snapshot of the memory."""

    drafter: Drafter
    matches: Callable[[str], Sequence[Pair]]  # the stored pairs with a source's gist, oldest first
    language: str  # of the sources

    def translate(self, segments: Sequence[Segment]) -> list[Outcome]:
        """A pass finds the sentences that it lacks, so that the model gets them all at once."""
        drafts: dict[str, Draft] = {}
        outcomes, waiting = {}, list(dict.fromkeys(segments))
        while waiting:
            passes = [_Pass(self, segment, drafts) for segment in waiting]
            outcomes.update({each.segment: each.outcome() for each in passes})
            drafts |= self.drafter.drafts([text for each in passes for text in each.undrafted])
            waiting = [each.segment for each in passes if each.undrafted]
        return [outcomes[segment] for segment in segments]


@dataclass
class _Pass:
    """One walk through a segment."""

    owner: SegmentTranslator
    segment: Segment
    drafts: Mapping[str, Draft]
    pieces: list[Outcome] = field(default_factory=list)
    undrafted: list[str] = field(default_factory=list)

    def outcome(self) -> Outcome:
        source, limit = self.segment.text, self.segment.max_length
        layout = Layout(self.owner.language, self._stored, self._drafted)
        try:
            is_new_message = icu.is_message(source) and self._stored(source.strip()) is None
            text = (
                icu.translated(source, layout.translated)
                if is_new_message
                else layout.translated(source)
            )
        except SyntaxError as error:
            return Outcome(source, "untranslated", f"its ICU syntax cannot be kept: {error}")
        origins = {piece.origin for piece in self.pieces}
        text = text if origins else source
        if "untranslated" in origins:
            return next(p for p in self.pieces if p.origin == "untranslated")._replace(text=source)
        if text == source and "model" in origins and _SENTENCE.search(blanked(text)):
            return Outcome(source, "untranslated", "the model left it in the source language")
        # Each piece has been checked, but a stored one may number its arguments.
        is_one_match = origins == {"memory"} and len(self.pieces) == 1
        if not (is_one_match or icu.is_message(source) or same_arguments(source, text)):
            return Outcome(source, "untranslated", "a placeholder did not survive")
        if "model" in origins and not icu.is_message(source):
            text = self.owner.drafter.typography.with_names(source, text)
        doubts = [piece.problem for piece in self.pieces if piece.problem]
        if limit is not None and len(text) > limit:
            doubts.append(f"it has {len(text)} characters, and the limit is {limit}")
        problem = "; ".join(dict.fromkeys(doubts))
        return Outcome(
            text, "model" if "model" in origins else "memory" if origins else "copied", problem
        )

    def _stored(self, text: str) -> str | None:
        drafter, segment = self.owner.drafter, self.segment._replace(text=text)
        found = exact_match(
            segment, self.owner.matches(text), drafter.spelling.is_word, drafter.language
        )
        if found:
            missed = problem_with(
                drafter.glossary.terms_in(text), found.text, is_draft=False
            ).reason
            self.pieces.append(found._replace(problem=found.problem or missed))
        return found.text if found else None

    def _drafted(self, sentence: str, usage: str) -> str:
        if usage and has_words(sentence) and self.owner.drafter.typography.has_help_rows:
            # The memory's keys were made with the option before its description.
            row = f"{usage} {sentence}"
            if row not in self.drafts:
                self.undrafted.append(row)
                return sentence
            if description := _description(self.drafts[row], usage):
                self.pieces.append(Outcome(description, "model"))
                return description
        label = Label.of(
            unicodedata.normalize("NFC", sentence), self.owner.drafter.spelling.is_word
        )
        if not has_words(label.text):
            return sentence
        if (draft := self.drafts.get(label.text)) is None:
            self.undrafted.append(label.text)
            return sentence
        failed = draft.problem.severity == Severity.FAULT
        self.pieces.append(
            Outcome(draft.text, "untranslated" if failed else "model", draft.problem.reason)
        )
        return label.dressed(draft.text)


def _description(row: Draft, usage: str) -> str:
    """What follows the usage in a sound draft. The usage's names in capitals may have changed."""
    *start, rest = row.text.split(" ", usage.count(" ") + 1)
    ours, theirs = ([c for c in text if not c.isupper()] for text in (usage, " ".join(start)))
    return rest if ours == theirs and not row.problem.severity and has_words(rest) else ""
