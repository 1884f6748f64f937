"""Post-editing simulated on documents, with each reference as the correction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.retrieval import PerSentence, Retrieval
from knnmt_exp.decoding.translator import Translation, Translator
from knnmt_exp.memory.memory import Memory
from knnmt_exp.online.tuner import OnlineTuner
from knnmt_exp.progress import progress

SIDE_BY_SIDE = 128  # sentences, which bounds the snapshots held at once


def with_memory(
    documents: Sequence[Corpus], translator: Translator, start: Retrieval
) -> list[Translation]:
    """All lines, document after document, each of which begins with the store of `start`.

    A memory grows by references, never by translations. So sentences of one document or of many
    can be decoded side by side, each with its memory as it was just before that sentence.
    """

    def turns() -> Iterator[tuple[str, Retrieval]]:
        for document in documents:
            memory = Memory(start.store, translator.model.runtime.device)
            for source, reference in zip(document.sources, document.targets, strict=True):
                retrieval = start.over(memory.store)
                yield source, retrieval
                edit = Corpus.of(document.name, [source], [reference])
                memory.append(retrieval.encode(translator.model, edit))

    done, waiting = [], turns()
    with progress("post-editing", sum(map(len, documents)), "sentences") as bar:
        while batch := list(islice(waiting, SIDE_BY_SIDE)):
            sources, retrievals = zip(*batch, strict=True)
            done += replace(translator, retrieval=PerSentence(retrievals)).translate(sources)
            bar.update(len(batch))
    return done


def with_tuning(
    documents: Sequence[Corpus], new_tuner: Callable[[], OnlineTuner]
) -> list[Translation]:
    done = []
    with progress("post-editing", sum(map(len, documents)), "sentences") as bar:
        for document in documents:
            tuner = new_tuner()
            for source, reference in zip(document.sources, document.targets, strict=True):
                done.append(tuner.translate(source))
                tuner.accept(source, reference)
                bar.update()
    return done
