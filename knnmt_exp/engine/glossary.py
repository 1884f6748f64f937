"""Terms that a translation must use."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from knnmt_exp.engine.checks import Problem, Severity
from knnmt_exp.formats.pair import Pair
from knnmt_exp.language.codes import closest_code, same_language
from knnmt_exp.placeholders.grammar import blanked

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]++[+#]*+")
# How a source's word may differ from its term: an ending, and what the term has in its place.
_ENGLISH = (("", ""), ("s", ""), ("es", ""), ("ies", "y"))
_OTHER = (*_ENGLISH, ("e", ""), ("n", ""), ("en", ""), ("er", ""), ("x", ""))
# The words whose plural is safe to make, and its ending.
_REGULAR_PLURALS = {
    "de": {r"\w+e": "n", r"\w+(?:ung|heit|keit|schaft|tion|tät)": "en"},
    "es": {r"\w+[aeo]": "s"},
    "fr": {r"\w+[^\Wsxzul]": "s"},
}


class Term(NamedTuple):
    start: int
    end: int
    targets: tuple[str, ...]  # any will do, and the first is preferred
    form: str  # the preferred one, in the plural if the source is and its plural is regular
    needs_plural: bool  # `form` is the singular, and the source is not

    @property
    def hint(self) -> str:
        """Shown an English plural, a model often writes the right one."""
        return self.form + "s" * self.needs_plural

    def is_in(self, translation: str) -> bool:
        """In any inflection, or as a part of a compound."""
        text = _folded(re.sub(r"[&_](?=\w)", "", translation))
        return any(
            all(re.search(word, text) for word in _inflections(each)) for each in self.targets
        )


def problem_with(terms: Iterable[Term], translation: str, is_draft: bool = True) -> Problem:
    found, text = Problem(), translation.casefold()
    for term in dict.fromkeys(each._replace(start=0, end=0) for each in terms):
        has_hint, has_singular = (
            re.search(rf"{re.escape(form.casefold())}\b", text) for form in (term.hint, term.form)
        )
        if not term.is_in(translation) or (is_draft and term.needs_plural and has_hint):
            return Problem(Severity.TERM, f"it lacks the glossary's “{term.targets[0]}”")
        if is_draft and term.needs_plural and has_singular:
            found = Problem(Severity.REMARK, f"“{term.form}” may need its plural")
    return found


class Glossary:
    def __init__(self, pairs: Iterable[Pair] = (), src: str = "en", tgt: str = "") -> None:
        self._endings = _ENGLISH if same_language("en", src) else _OTHER
        self._plurals = _REGULAR_PLURALS.get(closest_code(tgt, _REGULAR_PLURALS) or "", {})
        self._targets: dict[tuple[str, ...], list[str]] = {}
        for pair in pairs:
            # "IT" is not "it".
            written = (
                pair.source
                if pair.source.isupper() and len(pair.source) <= 3
                else pair.source.lower()
            )
            self._targets.setdefault(tuple(_WORD.findall(written)), []).append(pair.target)
        self._lengths = sorted({len(words) for words in self._targets} - {0}, reverse=True)

    def terms_in(self, text: str) -> list[Term]:
        """From the left, the longest first. Protected text holds none."""
        words = list(_WORD.finditer(blanked(text))) if self._lengths else []
        terms: list[Term] = []
        for first, word in enumerate(words):
            if not terms or word.start() >= terms[-1].end:
                runs = (words[first : first + length] for length in self._lengths)
                found = next((term for run in runs for term in self._named(text, run)), None)
                terms += [found] if found else []
        return terms

    def _named(self, text: str, run: list[re.Match[str]]) -> Iterator[Term]:
        start, end = run[0].start(), run[-1].end()
        for *first, last in ([word[0] for word in run], [word[0].lower() for word in run]):
            for ending, base in self._endings:
                words = (*first, last.removesuffix(ending) + base)
                is_phrase = not re.search(r"[,;:!?\0]|\. ", text[start:end])
                if last.endswith(ending) and words in self._targets and is_phrase:
                    yield self._term(start, end, self._targets[words], is_plural=bool(ending))

    def _term(self, start: int, end: int, targets: list[str], is_plural: bool) -> Term:
        rules = self._plurals.items() if is_plural else ()
        ending = next((ending for words, ending in rules if re.fullmatch(words, targets[0])), "")
        return Term(start, end, tuple(targets), targets[0] + ending, is_plural and not ending)


def _folded(text: str) -> str:
    """Inflection may change an accent, as in Vorgang and Vorgänge."""
    letters = unicodedata.normalize("NFD", text.casefold())
    return " " + "".join(c if c.isalnum() else " " for c in letters if not unicodedata.combining(c))


def _inflections(target: str) -> list[str]:
    """A pattern for each of its words. A short one must start a word: "Tag" is not in "Montage"."""
    patterns = []
    for word in _folded(target).split():
        stem = re.sub(r"(?<=....)(?:e[nrs]?|[ayo])$", "", word)
        is_short = len(word) < 4 and word.isascii()
        patterns.append(rf"\b{word}" if is_short else rf"{word}|{stem}\w{{0,3}}\b")
    return patterns
