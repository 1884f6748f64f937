"""Post-editing simulated on documents, with each reference as the correction."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.stepper import PerSentence, Retrieval
from knnmt_exp.decoding.translator import Translation, Translator
from knnmt_exp.online.editor import PostEditor
from knnmt_exp.online.tuning import OnlineTuner
from knnmt_exp.progress import progress

SIDE_BY_SIDE = 128  # sentences, which bounds the views of memories held at once


def with_memory(
    documents: Sequence[Corpus], new_editor: Callable[[], PostEditor]
) -> list[Translation]:
    """All lines, document after document.

    A memory grows by references, never by translations. So sentences of one document or of many
    can be decoded side by side, each with its memory as it was just before that sentence.
    """

    def turns() -> Iterator[tuple[str, Retrieval | None]]:
        for document in documents:
            editor = new_editor()
            for source, reference in zip(document.sources, document.targets, strict=True):
                yield source, editor.retrieval()
                editor.accept(source, reference)

    done, waiting, first = [], turns(), new_editor()
    with progress("post-editing", sum(map(len, documents)), "sentences") as bar:
        while batch := list(islice(waiting, SIDE_BY_SIDE)):
            sources, retrievals = zip(*batch, strict=True)
            done += Translator(first.model, first.search, PerSentence(retrievals)).translate(
                sources
            )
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
