"""Terms that a translation must use, must keep as they are, or must avoid."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from knnmt_exp.engine.issues import Issue, Severity, worst
from knnmt_exp.formats.pair import GlossaryEntry
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.placeholders.grammar import blanked

# In a script whose words run together, each letter is looked up as a word.
_JOINING = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_WORD = regex.compile(rf"[{_JOINING}]|[^\W{_JOINING}]++[+#]*+")
_PHRASE_BREAK = regex.compile(r"[,;:!?\0]|\. ")
MIN_STEM = 4  # letters that an unknown ending must leave
MAX_ENDING = 3


class Term(NamedTuple):
    """A place where a source has a term of the glossary."""

    start: int
    end: int
    targets: tuple[str, ...]  # any will do, and the first is preferred
    forbidden: tuple[str, ...]
    form: str  # the preferred one, in the plural if the source is and that is regular; or empty
    needs_plural: bool  # `form` is the singular, and the source is not
    is_name: bool  # it is not translated, so it stays letter for letter

    @property
    def hint(self) -> str:
        """The form with an English plural, from which a model often makes the right one."""
        return f"{self.form}s" if self.needs_plural else self.form


class Glossary:
    """A term in lower case matches in any case. One with a capital matches only itself."""

    def __init__(self, entries: Iterable[GlossaryEntry], languages: LanguagePair) -> None:
        self._languages = languages
        self._entries: dict[tuple[str, ...], list[GlossaryEntry]] = defaultdict(list)
        for written in entries:
            source, target = (unicodedata.normalize("NFC", text) for text in written[:2])
            entry = written._replace(source=source, target=target)
            self._entries[tuple(_WORD.findall(entry.source))].append(entry)
        self._always_forbidden = [entry.target for entry in self._entries.pop((), [])]
        self._lengths = sorted(set(map(len, self._entries)), reverse=True)

    def terms_in(self, text: str) -> list[Term]:
        """Return the text's terms from the left, the longest first. Protected text holds none."""
        words = list(_WORD.finditer(blanked(text))) if self._lengths else []
        terms: list[Term] = []
        for first, word in enumerate(words):
            if not terms or word.start() >= terms[-1].end:
                runs = (words[first : first + length] for length in self._lengths)
                if term := next((term for run in runs for term in self._terms_of(text, run)), None):
                    terms.append(term)
        return terms

    def _terms_of(self, text: str, run: list[regex.Match[str]]) -> Iterator[Term]:
        start, end = run[0].start(), run[-1].end()
        if _PHRASE_BREAK.search(text, start, end):
            return
        written = [word[0] for word in run]
        for *first, last in (written, list(map(self._languages.source.lower, written))):
            for base, is_plural in self._dictionary_forms(last):
                entries = self._entries.get((*first, base), [])
                allowed = [entry for entry in entries if not entry.is_forbidden]
                is_name = bool(allowed) and allowed[0].target == allowed[0].source
                # "Apples" is not the name Apple, though "APIs" is the plural of API.
                if entries and not (is_name and base != last and base.istitle() and not first):
                    targets = tuple(entry.target for entry in allowed)
                    forbidden = tuple(
                        entry.target for entry in entries if entry.target not in targets
                    )
                    preferred = targets[0] if targets else ""
                    plural = is_plural and self._languages.target.regular_plural(preferred)
                    needs_plural = is_plural and bool(preferred) and not (plural or is_name)
                    form = text[start:end] if is_name and base[0].isupper() else plural or preferred
                    yield Term(start, end, targets, forbidden, form, needs_plural, is_name)

    def _dictionary_forms(self, word: str) -> Iterator[tuple[str, bool]]:
        """Yield what the word may be a form of, and whether it would then be a plural."""
        yield word, False
        endings = self._languages.source.noun_endings
        if endings is None:  # a language with case endings, perhaps
            stems = range(len(word) - 1, max(MIN_STEM, len(word) - MAX_ENDING) - 1, -1)
            yield from ((word[:length], False) for length in stems)
        for ending, base in endings or ():
            if word.endswith(ending):
                yield word.removesuffix(ending) + base, True

    def issue_with(self, terms: Iterable[Term], translation: str, is_draft: bool = True) -> Issue:
        """Return the worst way in which a translation departs from the glossary."""
        distinct = list(dict.fromkeys(term._replace(start=0, end=0) for term in terms))
        if not (distinct or self._always_forbidden):
            return worst(())
        return worst(self._issues(distinct, translation, is_draft))

    def _issues(self, terms: list[Term], translation: str, is_draft: bool) -> Iterator[Issue]:
        text = _folded(regex.sub(r"[&_](?=\w)", "", translation))
        allowed = [target for term in terms for target in term.targets]
        for word in (*self._always_forbidden, *(w for term in terms for w in term.forbidden)):
            # An allowed term may contain a forbidden one, as "Benutzer" contains "Nutzer".
            longer = [target for target in allowed if _folded(word).strip() in _folded(target)]
            if regex.search(self._pattern(word, in_compounds=False), self._without(longer, text)):
                yield Issue(Severity.TERM, "glossary", f"it has the forbidden term “{word}”")
        for term in (term for term in terms if term.targets):
            has_hint, has_singular = (
                regex.search(rf"{regex.escape(form)}\b", translation, regex.I)
                for form in (term.hint, term.form)
            )
            lacks_plural = is_draft and term.needs_plural
            if not self._has(term, translation, text) or (lacks_plural and has_hint):
                lacked = term.targets[0]
                yield Issue(Severity.TERM, "glossary", f"it lacks the glossary's “{lacked}”")
            elif lacks_plural and has_singular:
                yield Issue(Severity.REMARK, "glossary", f"“{term.form}” may need its plural")

    def _has(self, term: Term, translation: str, folded: str) -> bool:
        if term.is_name and not term.targets[0].islower():
            unmarked = regex.sub(r"[&_](?=\w)", "", translation).replace("-", " ")
            return any(name.replace("-", " ") in unmarked for name in term.targets)
        return any(
            all(regex.search(self._pattern(word), folded) for word in target.split())
            for target in term.targets
        )

    def _without(self, terms: list[str], folded: str) -> str:
        return regex.sub("|".join(map(self._pattern, terms)), " ", folded) if terms else folded

    def _pattern(self, term: str, in_compounds: bool = True) -> str:
        """Return a pattern that finds the term in folded text, inflected or in a compound.

        A short word must start a word: "Tag" is not in "Montage". Without `in_compounds`
        it must be the whole word, since "du" is not in "durch". And a compound has a word
        before the term, not just a prefix: "Nutzer" is in "Endnutzer" and not in "Benutzer".
        """
        words = []
        for word in _folded(term).split():
            if not regex.match(r"\p{Cased}", word):  # articles and particles attach in such scripts
                stem = word if self._languages.target.joins_words or len(word) < 4 else word[:-1]
                words.append(rf"{stem}\w*")
            elif len(word) < MIN_STEM:
                words.append(rf"\b{word}\w*" if in_compounds else rf"\b{word}s?\b")
            else:
                stem = regex.sub(r"(?<=....)(?:e[nrs]?|[aiyo]|ая|[аеиоыья]и?|[αηο]σ?)$", "", word)
                words.append(rf"(?<!\b\p{{Cased}}{{1,2}})(?:{word}\w*|{stem}\w{{0,3}}\b)")
        return " +".join(words) or "(?!)"


def _folded(text: str) -> str:
    """Return the words without case or accents, since inflection may change Vorgang to Vorgänge."""
    letters = unicodedata.normalize("NFD", text.casefold())
    bare = regex.sub(
        r"(?<=\p{Cased})\p{M}+|[\p{Mn}&&[\p{Arabic}\p{Hebrew}]]", "", letters, regex.V1
    )
    return " " + regex.sub(r"[\W_]", " ", bare)
