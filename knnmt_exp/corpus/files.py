"""Reading a corpus from the files that people have."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.corpus.finding import READERS, Files, Named, corpora_in, reader_of
from knnmt_exp.corpus.locales import is_resource, locale_of
from knnmt_exp.corpus.regions import in_wanted_region
from knnmt_exp.errors import UserError
from knnmt_exp.formats import Reading
from knnmt_exp.formats.languages import LabelledPair
from knnmt_exp.formats.pair import Entry, Pair, normalised
from knnmt_exp.formats.resources import memory
from knnmt_exp.formats.resources.memory import ResourcePair
from knnmt_exp.formats.text import read_aligned, require_segments

# What gives away text that was prepared for another toolkit, and the share of lines it takes.
BPE = re.compile(r"\w@@ \w|(?:^| )▁\w")
MOSES = re.compile(r" &apos;\w|(?:^| )&(?:quot|#91|#93|#124);(?: |$)| @-@ ")
BPE_SHARE, MOSES_SHARE = 0.2, 0.02
log = logging.getLogger(__name__)


def read_corpus(name: str, named: Named, reading: Reading) -> Corpus:
    """Return the pairs of one corpus, or of several in order, for one region of the target."""
    corpora = corpora_in(named, reading)
    if len(corpora) == 1 and is_aligned_text(corpora[0]):  # whose blank lines keep their places
        source, target = _existing(corpora[0], reading)
        corpus = Corpus.of(name, *read_aligned(source, target, reading.encoding))
        _check_text(corpora[0], corpus.sources, corpus.targets)
        return require_pairs(corpus, label_of(named), reading)
    pairs: list[Pair] = []
    codes: list[str] = []
    dropped = Counter[str]()
    for files in corpora:
        first = len(pairs)
        for entry in entries_of(files, named, reading._replace(among_others=len(corpora) > 1)):
            if isinstance(entry, str):
                dropped[entry] += 1
            elif not (source_text := entry.source.strip()):
                dropped["blank"] += 1
            elif not (target_text := entry.target.strip()):
                dropped["untranslated"] += 1
            else:
                pairs.append(Pair(source_text, target_text, *entry[2:]))
                codes.append(entry.language if isinstance(entry, LabelledPair) else "")
        _check_text(files, [p.source for p in pairs[first:]], [p.target for p in pairs[first:]])
    label = label_of(named)
    kept = in_wanted_region(codes, lambda n: normalised(pairs[n].source), reading.tgt, label)
    dropped += Counter(other_regions=kept.count(False))
    corpus = Corpus.of_pairs(name, list(compress(pairs, kept)), dropped)
    return require_pairs(corpus, label, reading)


def label_of(named: Named) -> str:
    """Return what messages call the files."""
    return str(named) if isinstance(named, Path) else ", ".join(map(str, named))


def require_pairs(corpus: Corpus, label: object, reading: Reading) -> Corpus:
    """Return the corpus. Raises UserError if it has no pair."""
    if not corpus.filled_lines():
        reasons = "".join(f" {n} left out: {why}." for why, n in corpus.dropped.items())
        raise UserError(
            f"{label} holds no sentence pair from {reading.src} to {reading.tgt}.{reasons} "
            "Check data.src and data.tgt."
        )
    return corpus


def is_aligned_text(files: Files) -> bool:
    """Return whether they are two texts that translate each other line by line."""
    return len(files) == 2 and not isinstance(files, ResourcePair)


def entries_of(files: Files, named: Named, reading: Reading) -> Iterable[Entry]:
    """Return the entries of one of the corpora that `named` names."""
    first = _existing(files, reading)[0]
    if isinstance(files, ResourcePair):
        return _resource_entries(files, named, reading)
    if is_aligned_text(files):
        return map(Pair, *read_aligned(first, files[1], reading.encoding))
    if reader := reader_of(first):
        return reader(first, reading)
    if is_resource(first):
        raise UserError(
            f"{first} holds one language, and is not a {reading.tgt} file with its {reading.src} "
            "source beside it. Name the translated file, or list both, the source first, as in "
            f"[{reading.src}{first.suffix},{reading.tgt}{first.suffix}]."
        )
    raise UserError(f"{first} is not a corpus. {_known_forms(reading)}")


def _resource_entries(files: ResourcePair, named: Named, reading: Reading) -> Iterator[Entry]:
    """Yield a pair's entries. In a folder of memories, unrelated files may look like a pair."""
    try:
        yield from memory.entries(files, locale_of(files.target, reading.tgt), reading)
    except UserError as error:
        listed = filter(Path.is_file, [named] if isinstance(named, Path) else named)
        if not reading.among_others or any(map(files.target.samefile, listed)):
            raise
        log.warning("%s is left out. %s", files.target, error)
        yield "unreadable_files"


def _existing(files: Files, reading: Reading) -> Files:
    """Return the files. Raises UserError unless all of them are there."""
    for file in files:
        if file.is_dir():
            raise UserError(
                f"{file} holds no corpus from {reading.src} to {reading.tgt}. "
                + _known_forms(reading)
            )
        if not file.is_file():
            raise UserError(f"{file} is missing. {_known_forms(reading)}")
    return files


def _known_forms(reading: Reading) -> str:
    return (
        f"A corpus is STEM.{reading.src} with STEM.{reading.tgt} (see data.src and data.tgt), a "
        f"file that ends in .{', .'.join(READERS)}, a translated resource file such as "
        f"{reading.tgt}.json beside {reading.src}.json, or a folder of those."
    )


def _check_text(files: Files, sources: Sequence[str], targets: Sequence[str]) -> None:
    """Refuse segments that are too long or BPE-split, and warn of Moses's escapes."""
    for file, side in ((files[0], sources), (files[-1], targets)):
        require_segments(file, side)
        sample = side[:: 1 + len(side) // 10_000]
        if sum(bool(BPE.search(line)) for line in sample) > BPE_SHARE * len(sample):
            raise UserError(
                f"{file} is already BPE-split (@@ or ▁), and the model has its own tokenizer. "
                "Join the pieces, as with sed 's/@@ //g', or use the raw text."
            )
        if sum(bool(MOSES.search(line)) for line in sample) > MOSES_SHARE * len(sample):
            log.warning(
                "%s is Moses-escaped (&apos;, &quot;, @-@), and translations will copy that. "
                "`sacremoses detokenize` undoes it.",
                file,
            )
