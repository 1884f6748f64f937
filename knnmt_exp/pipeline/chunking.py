"""Translating many files in shared batches, and writing each as soon as it is done."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence

from knnmt_exp.engine.engine import Engine
from knnmt_exp.formats import Segment
from knnmt_exp.pipeline.checkpoint import Checkpoint, Translated
from knnmt_exp.pipeline.file_task import FileTask, Filled
from knnmt_exp.progress import progress

FIRST_CHUNK = 2_000  # characters
log = logging.getLogger(__name__)


class ChunkedTranslation:
    """Gives the engine the files' segments a chunk at a time, and keeps each finished chunk.

    A kill loses at most one chunk. Chunks have `largest_chunk` characters, so that batches are
    full. A folder's start smaller, so that its first files are soon written.
    """

    def __init__(self, engine: Engine, checkpoint: Checkpoint, largest_chunk: int) -> None:
        self._engine, self._checkpoint, self._largest_chunk = engine, checkpoint, largest_chunk
        self._translated = checkpoint.load()
        self._unsaved: dict[Segment, Translated] = {}

    def finished(self, tasks: Sequence[FileTask]) -> Iterator[FileTask]:
        """Yield each task, in order, once all of its segments are translated."""
        needs_note: dict[Segment, bool] = {}
        waiting: deque[tuple[FileTask, int]] = deque()  # with the segments up to its last
        for task in tasks:
            for segment in task.document.segments:
                needs_note[segment] = task.needs_notes or needs_note.get(segment, False)
            waiting.append((task, len(needs_note)))
        if resumed := len(needs_note.keys() & self._translated.keys()):
            log.info("Going on from an unfinished run, which translated %d segment(s).", resumed)
        done = 0
        with progress("in all", len(needs_note), "segments") as bar:
            for chunk in ([], *self._chunks(list(needs_note), is_folder=len(tasks) > 1)):
                self._translate({segment: needs_note[segment] for segment in chunk})
                done += len(chunk)
                bar.update(len(chunk))
                if done < len(needs_note):
                    self.save()
                while waiting and waiting[0][1] <= done:
                    bar.clear()  # so that the file's warnings start on a line of their own
                    yield waiting.popleft()[0]

    def write(self, task: FileTask) -> Filled:
        """Write a finished task. If its output has changed, it may need further segments."""

        def translate(segments: Sequence[Segment]) -> list[Translated]:
            self._translate(dict.fromkeys(segments, task.needs_notes))
            return [self._translated[segment] for segment in segments]

        return task.write(translate)

    def save(self) -> None:
        """Add to the checkpoint what it lacks."""
        self._checkpoint.save(self._unsaved)
        self._unsaved = {}

    def _translate(self, needs_note: dict[Segment, bool]) -> None:
        segments = [segment for segment in needs_note if segment not in self._translated]
        outcomes = self._engine.translate(segments) if segments else []
        for segment, outcome in zip(segments, outcomes, strict=True):
            note = self._engine.note(segment, outcome) if needs_note[segment] else ""
            self._translated[segment] = self._unsaved[segment] = Translated(outcome, note)

    def _chunks(self, segments: Sequence[Segment], is_folder: bool) -> Iterator[Sequence[Segment]]:
        start, size = 0, 0
        limit = min(FIRST_CHUNK, self._largest_chunk) if is_folder else self._largest_chunk
        for end, segment in enumerate(segments, 1):
            size += len(segment.text)
            if size >= limit or end == len(segments):
                yield segments[start:end]
                start, size, limit = end, 0, min(2 * limit, self._largest_chunk)
