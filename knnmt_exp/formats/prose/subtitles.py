"""The passages of SubRip (SRT) and WebVTT subtitles. Numbers, times and settings stay."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from knnmt_exp.formats.prose.html import written_as_html
from knnmt_exp.formats.prose.passages import Kind, Passage, Piece, passage_of
from knnmt_exp.placeholders.dialects import HTML

_TIME = r"(?:\d++:)?\d\d?:\d\d?[,.]\d{1,3}"
TIMING = rf"[ \t]*+{_TIME}[ \t]*+-->[ \t]*+{_TIME}"
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_TAG = re.compile(r"(</?(?:[a-zA-Z]++(?:[. ][^<>]*+)?|[\d:.]++)>|\{\\[^{}]*+\})")
# A dash, or WebVTT's voice tag, starts another speaker's words.
_SPEAKER = re.compile(r"(?:<[biu]>)*+[-–—]|<v[ .]")


def subtitle_passages(text: str) -> list[Passage]:
    """Return a passage for each cue, or for each speaker in it. Its lines are one segment."""
    is_webvtt = text.startswith("WEBVTT")
    line_end = match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"
    passages = []
    for lines in _utterances(text):
        joined = " ".join(line[1].strip() for line in lines)
        pieces = [
            Piece(_kind_of(part) if number % 2 else Kind.TEXT, part)
            for number, part in enumerate(_TAG.split(joined))
            if part
        ]
        write = partial(_written, line_count=len(lines), line_end=line_end, is_webvtt=is_webvtt)
        span = lines[0].start(), lines[-1].end(1)
        passages.append(passage_of(*span, pieces, write, HTML if is_webvtt else ""))
    return passages


def _utterances(text: str) -> Iterator[Sequence[re.Match[str]]]:
    lines: list[re.Match[str]] = []
    in_cue = False
    for line in _LINE.finditer(text):
        is_timing = bool(re.match(TIMING, line[1]))
        if is_timing and lines and lines[-1][1].strip().isdecimal():
            lines.pop()  # the next cue's number, with no blank line before it
        is_text = bool(line[1].strip()) and not is_timing
        if lines and (not is_text or _SPEAKER.match(line[1])):
            yield lines
            lines = []
        in_cue = is_timing or (in_cue and is_text)
        if in_cue and is_text:
            lines.append(line)


def _kind_of(tag: str) -> Kind:
    return Kind.CLOSING if tag[1] == "/" else Kind.OPENING if tag[1].isalpha() else Kind.WHOLE


def _written(parts: list[str], line_count: int, line_end: str, is_webvtt: bool) -> str:
    """Return the translation in as many lines as its source had, of about equal length."""
    parts[::2] = (re.sub(r"[\r\n]+", " ", text) for text in parts[::2])
    text = written_as_html(parts) if is_webvtt else "".join(parts)
    if "-->" in text or not text.strip():
        raise ValueError("a subtitle cannot hold its translation")
    shown = _TAG.sub(lambda tag: "\0" * len(tag[0]), text)  # a space in a tag is no place to break
    spaces = [space.start() for space in re.finditer(r"(?<=\S) (?=[^\s–—-])", shown)]
    breaks: list[int] = []
    for number, place in enumerate(spaces):
        ideal = len(text) * (len(breaks) + 1) / line_count
        is_nearest = number + 1 == len(spaces) or abs(place - ideal) <= abs(
            spaces[number + 1] - ideal
        )
        if is_nearest and len(breaks) + 1 < line_count:
            breaks.append(place)
    bounds = zip([-1, *breaks], [*breaks, len(text)], strict=True)
    return line_end.join(text[start + 1 : end] for start, end in bounds)
