"""The text around a decoder-only model's sources and targets, and its tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import tokenizers
from jinja2 import TemplateError

from knnmt_exp.errors import UserError

SOURCE = "{source}"
_MARK = "\ue000"  # stands for a text while the chat template is filled, so it never sees a user's
_TODAY = date(2025, 1, 1)  # some templates tell the date, which would change the keys daily


@dataclass(frozen=True)
class Template:
    """A prompt is `opening`, each example's source, `asked`, target and `between`, and then the
    source and `asking`. The translation follows after `gap`.
    """

    opening: str
    asked: str
    between: str
    asking: str
    gap: str
    first_tokens: list[int]  # what the tokenizer puts before any text, as a chat template does
    is_chat: bool

    @classmethod
    def of(cls, raw: Any, prefix: str) -> "Template":
        """`prefix` goes before the source, or around `{source}`."""
        if prefix.count(SOURCE) > 1:
            raise UserError(f"model.prefix may have {SOURCE} only once.")
        before, _, after = prefix.replace("\\n", "\n").partition(SOURCE)
        if raw.chat_template:
            return cls._of_chat(raw, before + _MARK + after)
        asking = after.rstrip(" ") or "\n"
        gap = "" if asking[-1].isspace() else " "
        first = [token for token in raw("a")["input_ids"][:1] if token == raw.bos_token_id]
        return cls(before, asking + gap, "\n" + before, asking, gap, first, is_chat=False)

    @classmethod
    def _of_chat(cls, raw: Any, request: str) -> "Template":
        def around(*texts: str) -> list[str]:
            roles = ("user", "assistant", "user")
            return raw.apply_chat_template(
                [{"role": r, "content": text} for r, text in zip(roles, texts, strict=False)],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
                strftime_now=_TODAY.strftime,
            ).split(_MARK)

        try:
            (opening, asking), (_, asked, between, _) = (
                around(request),
                around(request, _MARK, request),
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise UserError(
                f"The model's chat template does not take plain turns of text ({error}). Save its "
                "tokenizer without one, and give the whole prompt as model.prefix."
            ) from None
        gap = " " if asked == asking + " " else ""
        return cls(opening, asked, between, asking or "\n", gap, [], is_chat=True)


class Prompted:
    """A source's ids are its whole prompt but the `last` token, which the first step reads."""

    def __init__(self, saved: str, template: Template) -> None:
        self._saved, self._template = saved, template
        self._backend = self._load()
        added = self._backend.get_added_tokens_decoder()
        self.special = [index for index, token in added.items() if token.special]
        spelled = "|".join(re.escape(added[index].content) for index in self.special)
        self._typed_special = re.compile(spelled or "(?!)")
        self._context = self._ids("a" + template.asking)
        self.last = self._context[-1]

    def _load(self) -> Any:
        backend = tokenizers.Tokenizer.from_str(self._saved)
        backend.no_padding()
        backend.no_truncation()
        return backend

    @cached_property
    def _literal(self) -> Any:
        backend = self._load()
        backend.encode_special_tokens = True
        return backend

    def _ids(self, *parts: str) -> list[int]:
        """Of our text and a user's, in turn. A special token that a user typed stays text."""
        parts = tuple(part.replace("\n", " ") if i % 2 else part for i, part in enumerate(parts))
        if not any(map(self._typed_special.search, parts[1::2])):
            parts = ("".join(parts),)
        backends = (self._literal if i % 2 else self._backend for i in range(len(parts)))
        encoded = (
            b.encode(p, add_special_tokens=False) for b, p in zip(backends, parts, strict=True)
        )
        return [index for each in encoded for index in each.ids]

    def prompt(self, text: str, examples: Sequence[tuple[str, str]] = ()) -> list[int]:
        template = self._template
        shown = (each for s, t in examples for each in (s, template.asked, t, template.between))
        ids = template.first_tokens + self._ids(template.opening, *shown, text, template.asking)
        return ids[:-1] if ids[-1] == self.last else ids

    def sources(self, texts: list[str]) -> list[list[int]]:
        return [self.prompt(text) for text in texts]

    def targets(self, texts: list[str]) -> list[list[int]]:
        """As they follow the prompt: alone, some tokenizers would begin with a space."""
        template, cut = self._template, len(self._context)
        joined = ((t, self._ids("a" + template.asking + template.gap, t)) for t in texts)
        return [ids[cut:] if ids[:cut] == self._context else self._ids("", t) for t, ids in joined]

    def text(self, ids: list[int]) -> str:
        text = self._backend.decode(ids, skip_special_tokens=False)
        return text if self._template.is_chat else text.partition("\n")[0]

    def pieces(self, ids: list[int]) -> list[str]:
        """With ▁ for a space, however the vocabulary spells it."""
        spelled = ((index, self._backend.id_to_token(index) or "") for index in ids)
        return [p if "▁" in p else self._backend.decode([i]).replace(" ", "▁") for i, p in spelled]

    def ends(self) -> list[int]:
        """What ends a translation: the end of a turn or, with no chat template, of a line."""
        if self._template.is_chat:
            return [i for i in self._ids(self._template.between) if i in self.special][:1]
        texts = self._backend.decode_batch([[i] for i in range(self._backend.get_vocab_size())])
        return [i for _, i in sorted((t, i) for i, t in enumerate(texts) if t.startswith("\n"))]
