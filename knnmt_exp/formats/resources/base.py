"""Merging a resource file with its existing output, and filling it.

A translation is spliced into the file's own text, so that nothing but values changes.
translate-toolkit gives the escapes. Its writers would also reformat the file and drop parts of it.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from knnmt_exp.errors import UserError
from knnmt_exp.formats.document import (
    OUTPUT_ENCODING,
    Filling,
    MonolingualDocument,
    source_encoding,
)
from knnmt_exp.formats.pair import Outcome
from knnmt_exp.formats.record import Record, State, ValueRecord, read_record
from knnmt_exp.formats.resources.arrays import ArrayAligner
from knnmt_exp.formats.resources.authorship import Authorship
from knnmt_exp.formats.resources.value import Value
from knnmt_exp.formats.text import Reading, read_text
from knnmt_exp.language.codes import same_language
from knnmt_exp.placeholders.masking import replaced


class ResourceDocument(MonolingualDocument):
    """Keys with values. One that stays untranslated keeps its source, as its program would."""

    def __init__(self, path: Path, reading: Reading, filling: Filling) -> None:
        super().__init__(reading, filling)
        self._encoding = source_encoding(path, reading, filling)
        self._source = self.parsed(self.decoded(path, self._encoding), path)
        self._template = self.with_language(self.with_plural_forms(self._source))
        self._text = self._template  # the output, with every key but not yet every translation
        self.sources: list[Value] = []  # of the segments
        self._targets: list[Value] = []  # what their translations will replace in `_text`
        self._records: dict[str, ValueRecord] = {}  # of the values in `_text`
        self.merge(path if filling.in_place else filling.earlier)

    # What each format defines

    def decoded(self, path: Path, encoding: str) -> str:
        """Return the file's text."""
        return read_text(path, encoding)

    def parsed(self, text: str, path: Path) -> str:
        """Return the text as it is to be written, or raise UserError if it is malformed."""
        return text

    def declared_language(self, text: str) -> str | None:
        """Return the language that the file names as its own."""
        return None

    def with_language(self, text: str) -> str:
        """Return the text with the target language as the one that it declares."""
        return text

    def with_plural_forms(self, source: str) -> str:
        """Return the source with the target language's plural forms, each with its source text."""
        return source

    def escaped(self, text: str, source: Value, target: Value) -> str:
        """Return a translation of `source` as it is written in the place of `target`."""
        return source.escape(text)

    @abstractmethod
    def values(self, text: str) -> Iterator[Value]:
        """Yield the file's values in order."""

    @abstractmethod
    def completed(self, earlier: str, template: str, arrays: ArrayAligner) -> str:
        """Return an existing output with the template's entries that it lacks."""

    # Merging

    def _merge(self, output: Path | None) -> None:
        self.sources, self._targets, self._records = [], [], {}
        earlier = self._read_output(output) if output else None
        if output and earlier is not None:
            self._merge_values(earlier, output)
            return
        self._text = self._template
        for value in self.values(self._text):
            if value.is_message:
                self._ask_for(value, value)

    def _read_output(self, output: Path) -> str | None:
        """Return the output's text and load its record. None means that it has nothing to keep."""
        in_place, target = self._filling.in_place, self._reading.tgt
        try:
            text = self.decoded(output, self._encoding if in_place else OUTPUT_ENCODING)
        except UserError:
            raise UserError(
                f"{output} exists and is not UTF-8, as an output must be whatever input_encoding "
                "says. Convert it first, for example with iconv -f ISO-8859-1 -t UTF-8."
            ) from None
        if not text.strip():
            return None
        text = self.parsed(text, output)
        digests = {value.key: value.digest for value in self.values(text)}
        record = read_record(output, target).settled(digests)
        if in_place and all(known.value != digests.get(k) for k, known in record.values.items()):
            if text == self._source:
                return None
            record = Record(target, {})  # it describes an older file of this name
        if same_language(self._reading.src, self.declared_language(text)):
            text = self.with_language(text)  # it began as a copy of the source
        for language in (self.declared_language(text), record.values and record.language):
            if language and not same_language(target, language):
                raise UserError(
                    f"{output} holds translations for {language}, and data.tgt is {target}. "
                    "Correct data.tgt, or name another output."
                )
        self.earlier_record = record
        return text

    def _merge_values(self, earlier: str, output: Path) -> None:
        sources = {value.key: value for value in self.values(self._template) if value.is_message}
        existing = [value for value in self.values(earlier) if value.text]
        recorded = self.earlier_record.values
        authorship = Authorship(
            output, sources, self.values(self._source), existing, recorded, self._filling.in_place
        )
        arrays = ArrayAligner((value.key for value in existing), recorded)
        self._text = self.completed(earlier, self._template, arrays)
        self.outdated += arrays.problems
        values = list(self.values(self._text))
        for value in values:
            source, known = sources.get(value.key), arrays.records.get(value.key)
            if source is None or value.key in arrays.unaligned:
                self._records |= {value.key: known} if known else {}
                self.passed_over.update(["translated"] if value.is_message else [])
            elif value.key not in arrays.records or not value.text:
                self._ask_for(source, value)
            else:
                self._keep_or_ask(source, value, authorship.of(value, known))
        self.outdated += [
            f"key {key} cannot be added, because the output has something else in its place. "
            "Delete that, and run again."
            for key in sorted(sources.keys() - {value.key for value in values} - arrays.unaligned)
        ]

    def _keep_or_ask(self, source: Value, value: Value, known: ValueRecord) -> None:
        # In a file that was translated in place, the translations have replaced their sources.
        has_source = not self._filling.in_place
        is_outdated = has_source and known.source != source.digest
        if known.state == State.UNTRANSLATED or (is_outdated and known.state != State.HUMAN):
            self._ask_for(source, value)
            return
        self._records[value.key] = known._replace(
            changed_source=source.digest if is_outdated else ""
        )
        if known.state == State.DRAFT and self._filling.redraft and has_source:
            self._ask_for(source, value)
            return
        self.passed_over["draft" if known.state == State.DRAFT else "translated"] += 1
        if is_outdated:
            self.outdated.append(
                f"key {value.key} has a person's translation of a source that has since changed. "
                "Edit it, or empty it to get a new draft."
            )

    def _ask_for(self, source: Value, target: Value) -> None:
        self.sources.append(source)
        self._targets.append(target)
        self._ask(source.segment, f"key {source.key}")

    # Filling

    def _filled(
        self, outcomes: Sequence[Outcome], notes: Sequence[str]
    ) -> tuple[bytes, list[Outcome]]:
        taken, changes = list(outcomes), []
        written: dict[str, tuple[State, str]] = {}
        for number, (source, target) in enumerate(zip(self.sources, self._targets, strict=True)):
            try:
                escaped = self.escaped(taken[number].text, source, target)
            except ValueError as error:
                taken[number] = self._refused(number, str(error))
                escaped = self.escaped(source.text, source, target)
            state = self._state_of(taken[number], source)
            if state == State.UNTRANSLATED and source.key in self._records:
                continue  # an earlier draft of the same source is better than none
            written[source.key] = state, source.digest
            if (taken[number].text, source.markup) != (target.text, target.markup):
                changes.append((*target.span, escaped))
        text, records = replaced(self._text, changes), {}
        for value in self.values(text):
            if value.key in written:
                records[value.key] = ValueRecord(*written[value.key], value.digest)
            elif value.key in self._records:
                records[value.key] = self._records[value.key]
        self.record = Record(self._reading.tgt, records)
        return text.encode(), taken

    def _state_of(self, outcome: Outcome, source: Value) -> State:
        if outcome.origin == "untranslated":
            return State.UNTRANSLATED
        is_accepted = self._filling.accept_matches and outcome.is_context_match(source.segment)
        return State.FINAL if is_accepted else State.DRAFT


def appended(text: str, entries: Sequence[str]) -> str:
    """Return the text with a line for each entry at its end."""
    line_end = "\r\n" if "\r\n" in text else "\n"
    if entries and not text.endswith("\n"):
        text += line_end
    body = text.removesuffix("\n").removesuffix("\r")
    if entries and (len(body) - len(body.rstrip("\\"))) % 2:
        text += line_end  # a blank line ends a dangling continuation
    return text + "".join(entry + line_end for entry in entries)
