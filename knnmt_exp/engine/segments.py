"""Translation that is fit for a file: exact matches first, and nothing lost on the way."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from knnmt_exp.engine import html, icu, java
from knnmt_exp.engine.attempts import Sentence
from knnmt_exp.engine.drafting import Draft, Drafter
from knnmt_exp.engine.entities import Entities
from knnmt_exp.engine.labels import Label
from knnmt_exp.engine.layout import Layout
from knnmt_exp.engine.markup_checks import LOST_PLACEHOLDER
from knnmt_exp.engine.match_checks import is_unusable, match_issue
from knnmt_exp.engine.matching import Matcher
from knnmt_exp.formats.pair import Origin, Outcome, Segment
from knnmt_exp.placeholders.dialects import HTML, JAVA, same_arguments
from knnmt_exp.placeholders.grammar import has_words, is_base64
from knnmt_exp.placeholders.masking import LostMarkError, Masks

# Markdown's _several words_, whose underscores would read as an accelerator and an identifier.
_EMPHASIS = re.compile(r"(?<!\w)(__?)([^\W_][^_\n ]*+ [^_\n]{0,200}?[^\W_])\1(?!\w)")


@dataclass(frozen=True)
class SegmentTranslator:
    """Works with one snapshot of the memory."""

    drafter: Drafter
    matcher: Matcher

    def translate(self, segments: Sequence[Segment]) -> list[Outcome]:
        """Return an outcome for each segment.

        A pass finds the sentences that it lacks, so that the model gets them all at once.
        """
        drafts: dict[Sentence, Draft] = {}
        outcomes, waiting = {}, list(dict.fromkeys(segments))
        while waiting:
            passes = [_Pass(self.drafter, self.matcher, segment, drafts) for segment in waiting]
            outcomes.update({walk.segment: walk.outcome() for walk in passes})
            drafts |= self.drafter.drafts([text for walk in passes for text in walk.undrafted])
            waiting = [walk.segment for walk in passes if walk.undrafted]
        return [outcomes[segment] for segment in segments]


@dataclass
class _Pass:
    """One walk through a segment, from its syntax down to its sentences."""

    drafter: Drafter
    matcher: Matcher
    segment: Segment
    drafts: Mapping[Sentence, Draft]
    pieces: list[Outcome] = field(default_factory=list)
    undrafted: list[Sentence] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # about no piece that is used

    def outcome(self) -> Outcome:
        source, limit = self.segment.text, self.segment.max_length
        try:
            is_html = self.segment.dialect == HTML
            text = html.translated(source, self._message) if is_html else self._message(source)
        except SyntaxError as error:
            syntax = "MessageFormat" if self._is_java(source) else "ICU"
            return Outcome(source, "untranslated", f"its {syntax} syntax cannot be kept: {error}")
        except LostMarkError:
            return Outcome(source, "untranslated", LOST_PLACEHOLDER.message)
        origins = {piece.origin for piece in self.pieces}
        for piece in self.pieces:
            if piece.origin == "untranslated":
                reasons = dict.fromkeys([*self.doubts, piece.problem])
                return Outcome(source, "untranslated", "; ".join(reasons))
        text = text if origins else source
        doubts = self.doubts + [piece.problem for piece in self.pieces if piece.problem]
        if limit is not None and len(text) > limit:
            doubts.append(f"it has {len(text)} characters, and the limit is {limit}")
        origin: Origin = "model" if "model" in origins else "memory" if origins else "copied"
        outcome = Outcome(text, origin, "; ".join(dict.fromkeys(doubts)))
        return outcome.with_match(self.pieces[0].match if len(self.pieces) == 1 else None)

    def _is_java(self, text: str) -> bool:
        return self.segment.dialect == JAVA or java.looks_like_pattern(text)

    def _message(self, source: str) -> str:
        """Translate a text that may have MessageFormat's or ICU's syntax, or entities."""
        is_java, core = self._is_java(source), source.strip()
        if core and (stored := self._stored(core)) is not None:
            stored = java.with_doubled_apostrophes(core, stored) if is_java else stored
            return source.replace(core, stored, 1)
        if is_java and ",plural," not in source.replace(" ", ""):
            return java.translated(source, self._prose)
        if icu.is_message(source):
            return icu.translated(source, self._prose, self.drafter.languages)
        return self._prose(source, self.segment.sample_count)

    def _prose(self, source: str, sample_count: int | None) -> str:
        if is_base64(source):
            return source
        entities, before = Entities(source), len(self.pieces)
        draft = partial(self._drafted, sample_count=sample_count)
        masks = Masks(entities.text)
        shown = _EMPHASIS.sub(lambda m: masks.hide(m[1]) + m[2] + masks.hide(m[1]), entities.text)
        text = masks.restore(Layout(self.drafter.languages, self._stored, draft).translated(shown))
        pieces = self.pieces[before:]
        if any(piece.origin == "model" for piece in pieces):
            text = self.drafter.typography.with_names(entities.text, text)
        # Each piece has been checked, but one of several may number its arguments.
        if len(pieces) > 1 and not same_arguments(entities.text, text):
            raise LostMarkError
        return entities.encoded(text)

    def _stored(self, text: str) -> str | None:
        """Return the text's exact match, unless there is none that may be used."""
        segment = self.segment._replace(text=text)
        if (match := self.matcher.best(segment)) is None:
            return None
        issue = match_issue(segment, match, self.drafter.checker, self.drafter.glossary)
        if is_unusable(match, issue):
            self.doubts.append(f"its stored translation was not used, since {issue.message}")
            return None
        self.pieces.append(Outcome(match.text, "memory", issue.message).with_match(match.pair))
        return match.text

    def _drafted(self, text: str, usage: str, sample_count: int | None) -> str:
        """Return a sentence's draft. If it has none yet, note it and return the sentence."""
        if usage and has_words(text) and self.drafter.typography.has_help_rows:
            # The memory's keys were made with the option before its description.
            row = Sentence(f"{usage} {text}")
            if row not in self.drafts:
                self.undrafted.append(row)
                return text
            if description := _description(self.drafts[row], usage):
                self.pieces.append(Outcome(description, "model"))
                return description
        source_rules, target_rules = self.drafter.languages
        composed = unicodedata.normalize("NFC", text).replace("\u00ad", "")  # soft hyphens
        label = Label.of(composed, source_rules, self.drafter.spelling.is_word)
        if not has_words(label.text):
            return text
        sentence = Sentence(label.text, sample_count)
        if (draft := self.drafts.get(sentence)) is None:
            self.undrafted.append(sentence)
            return text
        origin: Origin = "untranslated" if draft.has_failed else "model"
        self.pieces.append(Outcome(draft.text, origin, draft.issue.message))
        return label.restore(draft.text, target_rules)


def _description(row: Draft, usage: str) -> str:
    """Return what follows the usage in a sound draft. Its names in capitals may have changed."""
    *start, rest = row.text.split(" ", usage.count(" ") + 1)
    wanted, given = ([c for c in text if not c.isupper()] for text in (usage, " ".join(start)))
    return rest if wanted == given and not row.issue.severity and has_words(rest) else ""
