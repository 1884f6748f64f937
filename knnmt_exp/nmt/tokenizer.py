"""Text to token ids and back, for one direction of one model."""

import html
from collections.abc import Sequence
from typing import Any

import transformers

from knnmt_exp.errors import UserError
from knnmt_exp.nmt.checkpoint import Checkpoint
from knnmt_exp.nmt.families import Family, family_of
from knnmt_exp.nmt.languages import (
    Direction,
    check_direction,
    language_tokens,
    required_code,
)

UNKNOWN = "\ufffd"
T5_MAX_TOKENS = 512  # what it was trained on; its relative positions set no hard limit


def pretrained(loader: Any, checkpoint: Checkpoint, **options: Any) -> Any:
    try:
        return loader.from_pretrained(checkpoint.location, revision=checkpoint.revision, **options)
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"The model {checkpoint.name} could not be loaded: {error}") from error


class Tokenizer:
    """The decoder reads `prompt` (its start token, and any language token) before a target.

    The prompt is never predicted or stored, so retrieval cannot undo a forced language.
    """

    def __init__(self, checkpoint: Checkpoint, direction: Direction) -> None:
        config = pretrained(transformers.AutoConfig, checkpoint)
        family = family_of(config.model_type)
        self.raw = pretrained(transformers.AutoTokenizer, checkpoint)
        self._target = family.target_tokenizer(self.raw)
        check_direction(self.raw, config, direction)
        prefix = direction.prefix
        self.prefix = (
            family.source_prefix(config, self.raw, direction) if prefix is None else prefix
        )
        self.eos: int = config.eos_token_id  # FSMT's tokenizer does not know it
        self.pad: int = self.raw.pad_token_id
        self.unknown: int | None = self.raw.unk_token_id
        self.prompt = self._prompt(family, config, direction)
        self._special = {self.eos, *self.raw.all_special_ids}
        positions = getattr(config, "max_position_embeddings", T5_MAX_TOKENS)
        self.max_tokens: int = positions - (len(self.prompt) - 1)

    def _prompt(self, family: Family, config: Any, direction: Direction) -> list[int]:
        start = getattr(config, "decoder_start_token_id", None)
        if start is None:
            start = self.pad if family.starts_with_pad else self.eos
        languages = language_tokens(self.raw)
        if not languages:
            return [start]
        self.raw.src_lang = required_code(direction.src, languages)
        self.raw.tgt_lang = target = required_code(direction.tgt, languages)
        return family.language_prompt(self.raw, start, languages[target])

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]:
        prefixed = [self.prefix + text for text in texts]
        return list(self.raw(prefixed, verbose=False)["input_ids"]) if texts else []

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self._target(text_target=list(texts), add_special_tokens=False, verbose=False)
        # A typed "</s>", as in HTML, must not be stored as the end of the sentence.
        typed = {self.eos: self.pad if self.unknown is None else self.unknown}
        return [[*(typed.get(i, i) for i in ids), self.eos] for ids in encoded["input_ids"]]

    def decode(self, ids: Sequence[int], mark_unknown: bool = False) -> str:
        """An unknown token is left out, or written as UNKNOWN."""
        dropped = self._special - {self.unknown} if mark_unknown else self._special
        kept = [index for index in ids if index not in dropped]
        text = self.raw.decode(kept, clean_up_tokenization_spaces=False)
        return " ".join(text.replace(self.raw.unk_token or UNKNOWN, UNKNOWN).split())

    def cannot_read(self, character: str) -> bool:
        return self.unknown in self.encode_sources([character])[0] and not character.isspace()

    def cannot_write(self, character: str) -> bool:
        return self.unknown in self.encode_targets([character])[0] and not character.isspace()

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Each target token as it is shown to people, with its spaces."""
        shown = {self.eos: " ¶", self.unknown: UNKNOWN}
        pieces = zip(ids, self.raw.convert_ids_to_tokens(list(ids)), strict=True)
        return [
            shown.get(index) or (piece or UNKNOWN).replace("▁", " ").replace("</w>", " ")
            for index, piece in pieces
        ]

    def words(self, ids: Sequence[int]) -> list[str]:
        """For each target token, the word that it is part of; "" for punctuation and the end."""
        words: list[list[str]] = []
        ended = True
        for index, piece in zip(ids, self.raw.convert_ids_to_tokens(list(ids)), strict=True):
            text = html.unescape(piece.removeprefix("▁").removesuffix("</w>"))  # as FSMT has &quot;
            in_word = index not in (self.eos, self.unknown) and any(map(str.isalnum, text))
            if ended or piece.startswith("▁") or not in_word:
                words.append([])
            words[-1].append(text if in_word else "")
            ended = piece.endswith("</w>") or not in_word
        return ["".join(pieces) for pieces in words for _ in pieces]
