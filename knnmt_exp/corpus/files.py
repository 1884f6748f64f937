"""A corpus from the files that people have."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.errors import UserError
from knnmt_exp.formats import READERS, Reading, files_of, kind_of
from knnmt_exp.formats.pair import Entry
from knnmt_exp.formats.text import read_aligned, require_segments

# What gives away text that was prepared for another toolkit, and the share of lines it takes.
BPE = re.compile(r"\w@@ \w|(?:^| )▁\w")
MOSES = re.compile(r" &apos;\w|(?:^| )&(?:quot|#91|#93|#124);(?: |$)| @-@ ")
BPE_SHARE, MOSES_SHARE = 0.2, 0.02
log = logging.getLogger(__name__)


def read_corpus(name: str, named: Path, reading: Reading) -> Corpus:
    files = files_of(named, reading)
    for file in files:
        if not file.is_file():
            raise UserError(
                f"{file} is missing. A corpus is STEM.{reading.src} with STEM.{reading.tgt} (see "
                f"data.src and data.tgt), or one file that ends in .{', .'.join(READERS)}."
            )
    if len(files) == 2:
        corpus = Corpus.of(name, *read_aligned(files[0], files[1], reading.encoding))
    else:
        corpus = _collect(name, READERS[kind_of(files[0])](files[0], reading))
    if not corpus.filled_lines():
        reasons = "".join(f" {n} left out: {why}." for why, n in corpus.dropped.items())
        raise UserError(
            f"{named} holds no sentence pair from {reading.src} to {reading.tgt}.{reasons} "
            "Check data.src and data.tgt."
        )
    for file, side in ((files[0], corpus.sources), (files[-1], corpus.targets)):
        require_segments(file, side)
        _name_prepared_text(file, side[:: 1 + len(side) // 10_000])
    return corpus


def _collect(name: str, entries: Iterable[Entry]) -> Corpus:
    pairs, dropped = [], Counter[str]()
    for entry in entries:
        if isinstance(entry, str):
            dropped[entry] += 1
        elif not entry.source.strip():
            dropped["blank"] += 1
        elif not entry.target.strip():
            dropped["untranslated"] += 1
        else:
            pairs.append(entry._replace(source=entry.source.strip(), target=entry.target.strip()))
    return Corpus.of_pairs(name, pairs, dropped)


def _name_prepared_text(file: Path, sample: Iterable[str]) -> None:
    lines = list(sample)
    if sum(bool(BPE.search(line)) for line in lines) > BPE_SHARE * len(lines):
        raise UserError(
            f"{file} is already BPE-split (@@ or ▁), and the model has its own tokenizer. "
            "Join the pieces, as with sed 's/@@ //g', or use the raw text."
        )
    if sum(bool(MOSES.search(line)) for line in lines) > MOSES_SHARE * len(lines):
        log.warning(
            "%s is Moses-escaped (&apos;, &quot;, @-@), and translations will copy that. "
            "`sacremoses detokenize` undoes it.",
            file,
        )
