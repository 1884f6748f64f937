"""Post-editing simulated on documents, with each reference as the correction."""

from collections.abc import Callable, Sequence

from knnmt_exp.corpus.corpus import Corpus
from knnmt_exp.decoding.translator import Translation
from knnmt_exp.online.editor import PostEditor, translate_together
from knnmt_exp.online.tuning import OnlineTuner
from knnmt_exp.progress import progress

SIDE_BY_SIDE = 32  # documents, which bounds the memories held at once


def with_memory(
    documents: Sequence[Corpus], new_editor: Callable[[], PostEditor]
) -> list[Translation]:
    """All lines, document after document. The documents are decoded side by side."""
    done: list[list[Translation]] = [[] for _ in documents]
    longest_first = sorted(range(len(documents)), key=lambda i: -len(documents[i]))
    with progress("post-editing", sum(map(len, documents)), "sentences") as bar:
        for start in range(0, len(documents), SIDE_BY_SIDE):
            editors = {i: new_editor() for i in longest_first[start : start + SIDE_BY_SIDE]}
            for line in range(len(documents[longest_first[start]])):
                editors = {i: editors[i] for i in editors if line < len(documents[i])}
                sources = [documents[i].sources[line] for i in editors]
                found = translate_together(list(editors.values()), sources)
                for i, source, translation in zip(editors, sources, found, strict=True):
                    done[i].append(translation)
                    editors[i].accept(source, documents[i].targets[line])
                bar.update(len(editors))
    return [translation for document in done for translation in document]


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
