"""Letting paths and other text through Hydra's override grammar as they were typed."""

import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

# A comma in one of these never starts a sweep.
WHOLE = {"index.factory", "model.prefix", "cache_dir", "output_dir", "data.root", "baseline"}
TEXT = WHOLE | {
    *("data.train", "data.dev", "data.test", "data.general", "upstream", "downstream"),
    *("export", "store", "input", "output", "glossary", "serve.host", "serve.stores"),
    *("model.name", "comet.model", "comet.command", "report.runs", "report.news"),
    *("wandb.project", "wandb.entity", "wandb.group"),
}
_OUR_INDEX = re.compile(r",?\b(auto|exact|lists)\b,?")
_FOR_HYDRA = re.compile(r"""null$|['"]|choice\(|.*\$\{""")


def quote_text(arguments: list[str]) -> list[str]:
    """Quote the values of text settings, which may hold umlauts, spaces, commas or `=`."""
    sweeping = any(
        argument in ("-m", "--multirun", "hydra.mode=MULTIRUN") or argument.startswith("sweep=")
        for argument in arguments
    )

    def quoted(argument: str) -> str:
        key, _, value = argument.partition("=")
        if key not in TEXT or not value or _FOR_HYDRA.match(value):
            return argument
        if key in ("data.train", "serve.stores") and value[0] + value[-1] == "[]":  # several files
            files = (each.strip(" '\"") for each in value[1:-1].split(","))
            return f"{key}=[{','.join(map(_literal, files))}]"
        texts = value.split(",") if sweeping and key not in WHOLE else [value]
        if sweeping and key == "index.factory":  # ours stand alone; faiss's hold commas
            texts = [*filter(None, _OUR_INDEX.split(value))]
        return f"{key}=" + ",".join(map(_literal, texts))

    return [quoted(argument) for argument in arguments]


def hide_key(argument: str) -> str:
    """Hydra records its overrides and quotes them in errors, so the key takes another way."""
    name, _, key = argument.partition("=")
    if name.lstrip("+") != "serve.api_key" or re.fullmatch(r"null|\$\{.*\}", key):
        return argument
    os.environ["KNNMT_API_KEY"] = re.sub(r"""^(['"])(.*)\1$""", r"\2", key)
    return name + "=${oc.env:KNNMT_API_KEY}"


def _literal(text: str) -> str:
    text = os.path.expanduser(text)  # noqa: PTH111 - no shell expands the ~ in data.root=~/text
    if re.fullmatch(r"[A-Za-z./][\w./-]*", text, re.ASCII):
        return text
    return QuotedString(text, Quote.single).with_quotes()
