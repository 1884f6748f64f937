"""Mending what a model gets wrong in a draft's form. A correct draft is left as it is."""

from collections import Counter
from collections.abc import Callable
from typing import Literal

import regex

from knnmt_exp.engine.labels import capitalised, without_marker
from knnmt_exp.language import cldr
from knnmt_exp.language.numbers import Comparison
from knnmt_exp.language.rules import Ending, LanguagePair, Rules, words_in
from knnmt_exp.placeholders.grammar import PLACEHOLDER, PROTECTED, blanked, outside
from knnmt_exp.placeholders.masking import replaced

Liberty = Literal["small first letter", "capital first letter", "added stop", "dropped stop"]
MAX_LABEL_WORDS = 3  # a label never gains a stop
_LINK_GAP = regex.compile(r"\] ++(?|(?=\(((?:[^()]|\([^()]*+\))*+)\))|(?=\[([^\[\]]*+)\]))")
# A stop after initials, an ordinal, or a few letters with no vowel, as in "Nr." and "шт."
_ABBREVIATION = regex.compile(
    r"(?r)(?:\.\s?\w{1,2}|\d|\b(?:\p{Lu}?[b-df-hj-np-tv-xzбвгджзк-нпрстфхцчшщ]{1,3}|usw|etc))\.\Z"
)
_TAG = regex.compile(r"<[^<>]*+>")
_CLOSED_SENTENCE = regex.compile(r"(?r)[\p{Sentence_Terminal}:…]\s?[\p{Pe}\p{Pf}\p{Pi}\"']++\Z")
_NO_BREAK = regex.compile(r"(?<=(\w{0,40}[^\w\s]?))([\u00a0\u202f\u2007])(?=([^\w\s]?\w{0,40}))")
_SPACE = regex.compile(r"(?<=(\w{0,40}[^\w\s]?))( )(?=([^\w\s]?\w{0,40}))")


def repaired(
    source: str, draft: str, languages: LanguagePair, allows: Callable[[Liberty], bool]
) -> str:
    """Return the draft with the source's form, and its numbers written for the target's locale.

    `allows` says whether the memory's translators take a liberty, which a draft may then take too.
    """
    draft = _with_whole_links(source, _without_strays(source, draft))
    if languages.target.is_known:
        draft = with_local_numbers(source, draft, languages)
        liberties = liberties_of(source, draft, languages)
        allowed = {
            liberty for liberty, is_taken in liberties.items() if is_taken and allows(liberty)
        }
        if not allowed & {"small first letter", "capital first letter"}:
            draft = _with_first_letter(source, draft, languages.target)
        if not allowed & {"added stop", "dropped stop"}:
            draft = with_ending(source, draft, languages)
    return _with_no_break_spaces(source, draft)


def liberties_of(source: str, translation: str, languages: LanguagePair) -> dict[Liberty, bool]:
    """Return the liberties that the source leaves room for, each with whether it was taken."""
    liberties: dict[Liberty, bool] = {}
    if source[:1].isupper():
        liberties["small first letter"] = translation[:1].islower()
    elif source[:1].islower():
        liberties["capital first letter"] = translation[:1].isupper()
    wanted, given = languages.source.ending_of(source), languages.target.ending_of(translation)
    if wanted == "stop":
        liberties["dropped stop"] = not given
    elif not wanted and source.count(" ") >= MAX_LABEL_WORDS:
        liberties["added stop"] = given in ("stop", "question")
    return liberties


def _without_strays(source: str, draft: str) -> str:
    """Take out what comes from stored pairs or from the tokenizer, such as an accelerator."""
    for marker in "&_":
        if marker not in source and draft.count(marker) == 1 and not draft.isupper():
            draft = without_marker(draft, marker)
    if source[:1].isalnum():
        draft = regex.sub(r"^(?:[,;:]|-(?=[ \p{Lu}]\w\w))\s*", "", draft)
    if "…" in source and "..." not in source:
        draft = draft.replace("...", "…")
    return draft if "( " in source else draft.replace("( ", "(")


def _with_whole_links(source: str, draft: str) -> str:
    """Close the gap that a model leaves in a Markdown link, as in `[text] (address)`."""
    links = {match[0] for match in PROTECTED.finditer(source) if match["link"]}
    if not links:
        return draft
    return _LINK_GAP.sub(lambda gap: "]" if gap[1] in links else gap[0], draft)


def with_local_numbers(source: str, draft: str, languages: LanguagePair) -> str:
    """Return the draft with the source's quantities, times and dates in the target's form."""
    if not regex.search(r"\d", source):
        return draft
    texts = [blanked(text, filler=" ") for text in (source, draft)]
    return replaced(draft, Comparison(texts[0], texts[1], languages).rewrites())


def _with_first_letter(source: str, draft: str, target: Rules) -> str:
    first = draft.partition(" ")[0]
    if first in source.split() or first in words_in(source):  # a name or a command
        return draft
    if source[:1].isupper():
        # English gives a capital to acronyms, months and languages wherever they stand.
        is_own_capital = source[:2].isupper() or first.rstrip(".,:") in cldr.names_in(target)
        return draft if is_own_capital or PROTECTED.match(source) else capitalised(draft, target)
    may_be_noun = target.capitalises_nouns and first.lower() not in target.fillers
    keeps_capital = may_be_noun or first.rstrip(".,:") in cldr.names_in(target)
    if source[:1].islower() and first.istitle() and len(first) > 1 and not keeps_capital:
        return target.lower(draft[0]) + draft[1:]
    return draft


def with_ending(source: str, translation: str, languages: LanguagePair) -> str:
    """Return the translation with the kind of final punctuation that the source has.

    Each language has its own marks. A stop may stand for an exclamation mark and the other way
    round, and a question may have its mark elsewhere.
    """
    target = languages.target
    wanted, given = languages.source.ending_of(source), target.ending_of(translation)
    if wanted == given or any(map(_CLOSED_SENTENCE.search, (source, translation))):
        return translation
    if not (target.is_known and _needs_other_ending(wanted, given, translation, languages)):
        return translation
    own_mark = languages.source.split_ending(source)[1].strip()
    mark = own_mark if wanted == "ellipsis" else target.mark(wanted)
    return target.split_ending(translation)[0] + mark


def _needs_other_ending(
    wanted: Ending, given: Ending, translation: str, languages: LanguagePair
) -> bool:
    source, target = languages
    if not wanted:  # the source may be a sentence of a language that has no full stop
        is_abbreviation = _ABBREVIATION.search(translation) or translation[:-1] in cldr.names_in(
            target
        )
        return given != "stop" or (bool(source.mark("stop")) and not is_abbreviation)
    if {wanted, given} == {"stop", "exclamation"} or not target.mark(wanted):
        return False
    if wanted == "question":
        is_marked = regex.search("[?？؟]", blanked(translation, PLACEHOLDER))
        return not (is_marked or target.opens_questions or target.joins_words)
    if wanted == "exclamation":
        return not target.opens_questions
    return not (given == "question" and wanted == "stop")


def _with_no_break_spaces(source: str, draft: str) -> str:
    """Put each back beside the word or number that it followed, or else that it preceded."""
    after: dict[str, str] = {}
    before: dict[str, str] = {}
    budget = Counter[str]()
    for match in _NO_BREAK.finditer(source):
        left, space, right = match.groups()
        if left and regex.match(r"\w", right) and left in draft:
            after[left] = space
            budget[left] += 1
        elif right and regex.search(r"\w", left):
            before[right] = space
            budget[right] += 1
    if not budget:
        return draft

    def restored(match: regex.Match[str]) -> str:
        for word, spaces in ((match[1], after), (match[3], before)):
            if word in spaces and budget[word]:
                budget[word] -= 1
                return spaces[word]
        return " "

    return outside(draft, lambda text: _SPACE.sub(restored, text), _TAG)
