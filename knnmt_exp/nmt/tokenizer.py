"""Text to token ids and back, for one direction of one model."""

import html
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import tokenizers

from knnmt_exp.errors import UserError
from knnmt_exp.nmt import notes
from knnmt_exp.nmt.checkpoint import Checkpoint, pretrained
from knnmt_exp.nmt.languages import (
    Direction,
    check_direction,
    language_tokens,
    required_code,
    target_tag,
)
from knnmt_exp.nmt.template import Prompted, Template

UNKNOWN = "\ufffd"
T5_MAX_TOKENS = 512  # what it was trained on; its relative positions set no hard limit
WINDOW = 4_096  # the most tokens that a decoder-only model reads and writes at once
LONGEST = 1_024  # of which a source or a target may have so many
LEAST_ROOM = 16


@dataclass(frozen=True)
class _Facts:
    prefix: str
    prompt: list[int]
    ends: list[int]  # the first is stored
    pad: int
    unknown: int | None
    unknown_piece: str | None
    special: list[int]
    positions: int
    backend: str | None  # as the tokenizers library saves it, if the tokenizer is one of those
    template: dict[str, Any] | None = None  # a decoder-only model's


class _Codec(Protocol):
    def sources(self, texts: list[str]) -> list[list[int]]: ...

    def targets(self, texts: list[str]) -> list[list[int]]:
        """With no special tokens."""

    def text(self, ids: list[int]) -> str: ...
    def pieces(self, ids: list[int]) -> list[str]: ...


class _InRust:
    """Needs no transformers, and has no state for threads to fight over."""

    def __init__(self, saved: str) -> None:
        self._backend = tokenizers.Tokenizer.from_str(saved)
        self._backend.no_padding()
        self._backend.no_truncation()

    def sources(self, texts: list[str]) -> list[list[int]]:
        return self._encode(texts, special=True)

    def targets(self, texts: list[str]) -> list[list[int]]:
        return self._encode(texts, special=False)

    def _encode(self, texts: list[str], special: bool) -> list[list[int]]:
        return [found.ids for found in self._backend.encode_batch_fast(texts, False, special)]

    def text(self, ids: list[int]) -> str:
        return self._backend.decode(ids, skip_special_tokens=False)

    def pieces(self, ids: list[int]) -> list[str]:
        return [self._backend.id_to_token(index) or "" for index in ids]


class _InPython:
    """These switch between the two sides as they work, so threads take turns."""

    def __init__(self, source: Any, target: Any) -> None:
        self._source, self._target, self._turn = source, target, threading.Lock()

    def sources(self, texts: list[str]) -> list[list[int]]:
        with self._turn:
            return list(self._source(texts, verbose=False)["input_ids"])

    def targets(self, texts: list[str]) -> list[list[int]]:
        with self._turn:
            found = self._target(text_target=texts, add_special_tokens=False, verbose=False)
        return list(found["input_ids"])

    def text(self, ids: list[int]) -> str:
        with self._turn:
            return self._source.decode(ids, clean_up_tokenization_spaces=False)

    def pieces(self, ids: list[int]) -> list[str]:
        with self._turn:
            return self._source.convert_ids_to_tokens(ids)


class Tokenizer:
    """The decoder reads `prompt` (its start token, and any language token) before a target.

    The prompt is never predicted or stored, so retrieval cannot undo a forced language.
    """

    def __init__(self, checkpoint: Checkpoint, direction: Direction) -> None:
        self._checkpoint, self._direction = checkpoint, direction
        subject = ["tokenizer", checkpoint.id, *astuple(direction)]
        if known := notes.recall(subject):
            facts = _Facts(**known)
        else:
            notes.note(subject, asdict(facts := self._find_facts()))
        self.prefix, self.prompt, self.pad = facts.prefix, facts.prompt, facts.pad
        self.eos, *self.other_ends = facts.ends
        self.unknown, self._unknown_piece = facts.unknown, facts.unknown_piece or UNKNOWN
        self._special = {self.eos, *facts.special}
        self.max_tokens = facts.positions - (len(self.prompt) - 1)
        self._backend = facts.backend
        self._codec: _Codec
        self.window, self.overhead = facts.positions, 0  # the template's share of each source
        if facts.backend and facts.template:
            self._codec = Prompted(facts.backend, Template(**facts.template))
            self.max_tokens, self.overhead = min(self.window // 2, LONGEST), self.frame
        elif facts.backend:
            self._codec = _InRust(facts.backend)
        else:
            self._codec = _InPython(self.raw, checkpoint.family.target_tokenizer(self.raw))
        if self.overhead and self.max_tokens - self.overhead < LEAST_ROOM:
            raise UserError(
                f"The prompt takes {self.overhead} of the {self.max_tokens} tokens that a source "
                f"may have in {checkpoint.name}. Give a shorter model.prefix."
            )

    @cached_property
    def raw(self) -> Any:
        """transformers' tokenizer, set to the two languages."""
        raw = pretrained("AutoTokenizer", self._checkpoint)
        if languages := language_tokens(raw):
            raw.src_lang = required_code(self._direction.src, languages)
            raw.tgt_lang = required_code(self._direction.tgt, languages)
        return raw

    def _find_facts(self) -> _Facts:
        raw, direction = self.raw, self._direction
        config, family = pretrained("AutoConfig", self._checkpoint), self._checkpoint.family
        if len(raw) <= len(raw.all_special_ids) + 1:  # transformers makes up an empty one
            raise UserError(f"{self._checkpoint.name} has no tokenizer. Save one beside the model.")
        check_direction(raw, config, direction)
        prefix = direction.prefix
        if prefix is None:
            tag = "" if family.decoder_only else target_tag(raw, direction)
            prefix = tag or family.source_prefix(config, raw, direction)
        generation = config if family.lean else self._generation_config(config)
        ends = _listed(generation.eos_token_id) or _listed(raw.eos_token_id)  # FSMT's has none
        facts = _Facts(
            prefix=prefix,
            prompt=[],
            ends=ends,
            pad=raw.pad_token_id or 0,
            unknown=raw.unk_token_id,
            unknown_piece=raw.unk_token,
            special=raw.all_special_ids,
            positions=getattr(config, "max_position_embeddings", T5_MAX_TOKENS),
            backend=raw.backend_tokenizer.to_str() if raw.is_fast else None,
        )
        if family.decoder_only:
            return self._with_template(facts, config.get_text_config(decoder=True))
        start = getattr(generation, "decoder_start_token_id", None)
        if start is None and family.lean:
            start = raw.pad_token_id if family.starts_with_pad else ends[0]
        start = generation.bos_token_id if start is None else start
        if languages := language_tokens(raw):
            return replace(
                facts, prompt=family.language_prompt(raw, start, languages[raw.tgt_lang])
            )
        forced = [] if family.lean else _listed(generation.forced_bos_token_id)
        return replace(facts, prompt=[start, *forced])

    def _generation_config(self, config: Any) -> Any:
        from transformers import GenerationConfig

        with suppress(UserError):
            return pretrained("GenerationConfig", self._checkpoint)
        return GenerationConfig.from_model_config(config)

    def _with_template(self, facts: _Facts, config: Any) -> _Facts:
        if facts.backend is None:
            raise UserError(f"{self._checkpoint.name} needs a tokenizer.json. Save one beside it.")
        template = Template.of(self.raw, facts.prefix)
        codec = Prompted(facts.backend, template)
        if not (ends := list(dict.fromkeys(codec.ends() + facts.ends))):
            raise UserError(f"{self._checkpoint.name} has no end token. Choose another model.")
        # Byte-level vocabularies can spell anything, and give the name to another token.
        has_unknown = "unk" in (facts.unknown_piece or "").lower()
        return replace(
            facts,
            prompt=[codec.last],
            ends=ends,
            unknown=facts.unknown if has_unknown else None,
            special=sorted({*facts.special, *codec.special}),
            positions=min(getattr(config, "max_position_embeddings", WINDOW), WINDOW),
            template=asdict(template),
        )

    def vocabulary(self) -> list[str]:
        """Return every token. That needs no import of transformers if the tokenizer is in Rust."""
        if self._backend is None:
            return list(self.raw.get_vocab())
        return list(tokenizers.Tokenizer.from_str(self._backend).get_vocab())

    @cached_property
    def frame(self) -> int:
        """How many tokens every source has around its own text."""
        return len(self.encode_sources([""])[0])

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]:
        prefix = "" if self.takes_examples else self.prefix  # a template has it already
        return self._codec.sources([prefix + text for text in texts]) if texts else []

    @property
    def takes_examples(self) -> bool:
        return isinstance(self._codec, Prompted)

    def encode_with_examples(self, text: str, examples: Sequence[tuple[str, str]]) -> list[int]:
        """A source after these pairs, each as a turn of its own."""
        assert isinstance(self._codec, Prompted)
        return self._codec.prompt(text, examples)

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self._codec.targets(list(texts)) if texts else []
        # A typed "</s>", as in HTML, must not be stored as the end of the sentence.
        typed = {self.eos: self.pad if self.unknown is None else self.unknown}
        return [[*(typed.get(i, i) for i in ids), self.eos] for ids in encoded]

    def decode(self, ids: Sequence[int], mark_unknown: bool = False) -> str:
        """An unknown token is left out, or written as UNKNOWN."""
        dropped = self._special - {self.unknown} if mark_unknown else self._special
        kept = [index for index in ids if index not in dropped]
        text = self._codec.text(kept)
        return " ".join(text.replace(self._unknown_piece, UNKNOWN).split())

    def cannot_read(self, character: str) -> bool:
        return self.unknown in self.encode_sources([character])[0] and not character.isspace()

    def cannot_write(self, character: str) -> bool:
        return self.unknown in self.encode_targets([character])[0] and not character.isspace()

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Each target token as it is shown to people, with its spaces."""
        shown = {self.eos: " ¶", self.unknown: UNKNOWN}
        pieces = zip(ids, self._codec.pieces(list(ids)), strict=True)
        return [
            shown.get(index) or (piece or UNKNOWN).replace("▁", " ").replace("</w>", " ")
            for index, piece in pieces
        ]

    def words(self, ids: Sequence[int]) -> list[str]:
        """For each target token, the word that it is part of; "" for punctuation and the end."""
        words: list[list[str]] = []
        ended = True
        for index, piece in zip(ids, self._codec.pieces(list(ids)), strict=True):
            text = html.unescape(piece.removeprefix("▁").removesuffix("</w>"))  # as FSMT has &quot;
            in_word = index not in (self.eos, self.unknown) and any(map(str.isalnum, text))
            if ended or piece.startswith("▁") or not in_word:
                words.append([])
            words[-1].append(text if in_word else "")
            ended = piece.endswith("</w>") or not in_word
        return ["".join(pieces) for pieces in words for _ in pieces]


def _listed(ids: int | list[int] | None) -> list[int]:
    return [] if ids is None else [ids] if isinstance(ids, int) else list(ids)
