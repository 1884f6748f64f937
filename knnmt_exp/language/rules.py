"""The one table of language rules.

Most of it is read from CLDR, through Babel, and from Unicode's character properties. The constants
below hold only what those lack. A language that CLDR does not know gets no rewriting.
"""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import regex
from babel import Locale, UnknownLocaleError
from babel.plural import PluralRule

from knnmt_exp.language.codes import parse_code, short_code

Ending = Literal["", "stop", "question", "exclamation", "colon", "ellipsis", "comma"]

# ISO 15924 codes that stand for several of Unicode's scripts.
_COMPOSITE_SCRIPTS = {
    "Hans": ("Han",),
    "Hant": ("Han",),
    "Jpan": ("Han", "Hiragana", "Katakana"),
    "Kore": ("Hangul", "Han"),
}
_UNSPACED_SCRIPTS = {"Hans", "Hant", "Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt"}
_CASED_SCRIPTS = {"Latn", "Cyrl", "Grek", "Armn"}
_CAPITALISED_NOUNS = {"de", "lb", "gsw", "nds"}
_DOTTED_I = {"tr", "az", "crh", "gag"}

# The marks that end a sentence, where they are not those of English. An empty one is not written.
_CJK_MARKS = {"stop": "。", "question": "？", "exclamation": "！", "colon": "：", "comma": "，"}
_DANDA = {"stop": "।"}
_MARKS_BY_SCRIPT: dict[str, dict[str, str]] = {
    **dict.fromkeys(("Hans", "Hant", "Jpan"), _CJK_MARKS),
    **dict.fromkeys(("Deva", "Beng", "Guru", "Orya"), _DANDA),
    **{script: {"stop": "", "question": "", "exclamation": ""} for script in ("Thai", "Laoo")},
    "Arab": {"question": "؟", "comma": "،"},
    "Armn": {"stop": "։", "question": "", "exclamation": "", "colon": "՝"},
    "Ethi": {"stop": "።", "colon": "፦"},
    "Grek": {"question": ";"},
    "Khmr": {"stop": "។", "colon": "៖"},
    "Mymr": {"stop": "။"},
    "Tibt": {"stop": "།"},
}
_MARKS_BY_LANGUAGE: dict[str, dict[str, str]] = {
    "fr": {"question": "\u00a0?", "exclamation": "\u00a0!", "colon": "\u00a0:"},
    "mr": {"stop": "."},
    "ur": {"stop": "۔"},
}
_ENGLISH_MARKS = {
    "stop": ".",
    "question": "?",
    "exclamation": "!",
    "colon": ":",
    "ellipsis": "…",
    "comma": ",",
}
_OPENS_QUESTIONS = {"es", "ast"}

# The endings that a noun may take, each with what its dictionary form has in that place.
_PLURAL_S = (("s", ""), ("es", ""))
_NOUN_ENDINGS = {
    "en": (*_PLURAL_S, ("ies", "y")),
    "de": tuple((ending, "") for ending in ("s", "es", "e", "n", "en", "er", "ern")),
    "nl": (("s", ""), ("en", "")),
    "fr": (("s", ""), ("x", ""), ("aux", "al")),
    "it": (("i", "o"), ("i", "e"), ("e", "a")),
    **dict.fromkeys(("es", "pt", "ca", "gl"), _PLURAL_S),
}
# The nouns whose plural is safe to make, and its ending.
_REGULAR_PLURALS = {
    "de": {r"\w+e": "n", r"\w+(?:ung|heit|keit|schaft|tion|tät)": "en"},
    "es": {r"\w+[aeo]": "s"},
    "fr": {r"\w+[^\Wsxzul]": "s"},
}
# Words that two sources may differ in and still have one translation.
_FILLERS = {
    "en": frozenset({"a", "an", "the", "please"}),
    "de": frozenset({"der", "die", "das", "den", "dem", "ein", "eine", "einen", "bitte"}),
}
_AM_IS_A_WORD = {"de", "lb", "gsw", "cy", "ga", "gd"}
_DOUBLED_WORDS = {
    "de": "die der das sie den",
    "en": "that had",
    "fr": "nous vous",
    "nl": "je dat die zijn",
    "tr": "adım tek ayrı satır",
}
# The words before a number that names something, and so keeps its form in every language.
_LABELS = {
    "en": "version release revision build section chapter clause article paragraph figure fig "
    "table rule step item annex appendix",
    "de": "version abschnitt kapitel artikel absatz abbildung abb tabelle schritt anhang",
    "fr": "version section chapitre article paragraphe figure tableau étape annexe",
    "es": "versión sección capítulo artículo apartado figura tabla paso anexo",
}

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}\u200c\u200d]*+")
_WIDE = regex.compile(r"(\p{Han})|([\p{Hangul}\p{Hiragana}\p{Katakana}\p{Ethiopic}])")
_ANY_MARK = r"[\p{Sentence_Terminal}:：…⋯៖፦՝།\u037e]"
_KINDS: dict[str, Ending] = {
    **dict.fromkeys("?？؟\u037e፧", "question"),
    **dict.fromkeys("!！", "exclamation"),
    **dict.fromkeys(":：៖፦՝", "colon"),
    **dict.fromkeys("…⋯", "ellipsis"),
}


@dataclass(frozen=True, eq=False)
class Rules:
    """How one language is written. Get one from `rules_for`."""

    tag: str  # as it was asked for
    code: str  # the language alone, as in `pt`
    script: str  # ISO 15924; empty for an unknown language
    locale: Locale | None  # CLDR's data for the language and its region
    names_region: bool = False

    @property
    def is_known(self) -> bool:
        return self.locale is not None

    @property
    def is_unspaced(self) -> bool:
        """Whether its words are written with no spaces between them."""
        return self.script in _UNSPACED_SCRIPTS

    @property
    def joins_words(self) -> bool:
        """Whether a word may touch the next one, or a particle, with no space between."""
        return self.is_unspaced or self.script == "Kore"

    @property
    def sentence_gap(self) -> str:
        """What stands between two sentences of a paragraph."""
        return "" if self.mark("stop") == "。" else " "

    # Letters

    @cached_property
    def letter(self) -> regex.Pattern[str]:
        """A pattern for one letter of its script, or for any letter if that is unknown."""
        scripts = _COMPOSITE_SCRIPTS.get(self.script, (self.script,))
        with suppress(regex.error):
            return regex.compile("[" + "".join(rf"\p{{Script={name}}}" for name in scripts) + "]")
        return regex.compile(r"\p{L}")

    @property
    def has_case(self) -> bool:
        return self.is_known and self.script in _CASED_SCRIPTS

    @property
    def capitalises_nouns(self) -> bool:
        return self.code in _CAPITALISED_NOUNS

    def upper(self, text: str) -> str:
        """Return the text in capitals. Turkish keeps the dot of its i, and Greek drops accents."""
        if not self.has_case:
            return text
        if self.script == "Grek":
            text = unicodedata.normalize("NFD", text).replace("\u0301", "")
            return unicodedata.normalize("NFC", text.upper())
        return (text.replace("i", "İ") if self.code in _DOTTED_I else text).upper()

    def lower(self, text: str) -> str:
        if self.code in _DOTTED_I:
            text = text.replace("İ", "i").replace("I", "ı")
        return text.lower() if self.has_case else text

    def capitalised(self, text: str) -> str:
        """Return the text with a capital first letter, unless it begins with a name like iOS."""
        first = regex.match(r"\p{Ll}[\p{Ll}\p{M}]*+(?!\p{Lu})", text)
        if not (self.has_case and first):
            return text
        length = 2 if self.code == "nl" and text.startswith("ij") else 1
        initial = text[:length]
        return (initial.upper() if self.script == "Grek" else self.upper(initial)) + text[length:]

    # Sentence marks

    def mark(self, ending: Ending) -> str:
        """Return the mark for this kind of ending, with any space that goes before it."""
        own = _MARKS_BY_SCRIPT.get(self.script, {}) | _MARKS_BY_LANGUAGE.get(self.code, {})
        return (_ENGLISH_MARKS | own).get(ending, "")

    @property
    def opens_questions(self) -> bool:
        """Whether a question or an exclamation also has a mark at its start."""
        return self.code in _OPENS_QUESTIONS

    def split_ending(self, text: str) -> tuple[str, str]:
        """Return the words, and the final punctuation with any space before it."""
        ending = self._ending.search(text)
        start = ending.start() if ending else len(text)
        return text[:start], text[start:]

    def ending_of(self, text: str) -> Ending:
        """Return the kind of punctuation that the text ends in."""
        marks = self.split_ending(text)[1].strip()
        if marks.endswith(("..", "。。")):
            return "ellipsis"
        if marks.endswith(";"):
            return "question"
        return _KINDS.get(marks[-1], "stop") if marks else ""

    @cached_property
    def _ending(self) -> regex.Pattern[str]:
        mark = f"(?:{_ANY_MARK}|;)" if self.script == "Grek" else _ANY_MARK
        return regex.compile(rf"(?r)\s*+{mark}++\Z")  # searched from the end

    # Words

    def plural_rule(self, ordinal: bool = False) -> PluralRule | None:
        """Return CLDR's rule, or None if it has none. Babel would give the root locale's."""
        if self.locale is None or self.locale.plural_form is Locale("root").plural_form:
            return None
        return self.locale.ordinal_form if ordinal else self.locale.plural_form

    @cached_property
    def stop_words(self) -> frozenset[str]:
        """Its commonest words, in lower case. Empty for a language that stopwords-iso lacks."""
        import stopwordsiso  # slow to import

        return frozenset(
            stopwordsiso.stopwords({"nb": "no", "fil": "tl"}.get(self.code, self.code))
        )

    @property
    def fillers(self) -> frozenset[str]:
        """Words that often leave no trace in a translation, such as articles."""
        return _FILLERS.get(self.code, frozenset())

    @property
    def doubled_words(self) -> frozenset[str]:
        """Words that may rightly stand twice in a row, as in "nous nous"."""
        return frozenset(_DOUBLED_WORDS.get(self.code, "").split())

    @property
    def has_word_am(self) -> bool:
        """Whether "am" after a number may be a word of its own, as in "um 9 am Montag"."""
        return self.code in _AM_IS_A_WORD

    def is_label(self, word: str) -> bool:
        """Return whether a number after this word names something, as after "version"."""
        return word.lower() in ("§", "v", *_LABELS.get(self.code, "").split())

    @property
    def noun_endings(self) -> tuple[tuple[str, str], ...] | None:
        """Each ending of a noun, with what the dictionary form has there. None if not listed."""
        return _NOUN_ENDINGS.get(self.code)

    def regular_plural(self, noun: str) -> str | None:
        """Return the noun's plural if its spelling alone decides that."""
        rules = _REGULAR_PLURALS.get(self.code, {}).items()
        return next((noun + end for pattern, end in rules if regex.fullmatch(pattern, noun)), None)


class LanguagePair(NamedTuple):
    source: Rules
    target: Rules

    @classmethod
    def of(cls, source_code: str, target_code: str) -> "LanguagePair":
        return cls(rules_for(source_code), rules_for(target_code))


def words_in(text: str) -> list[str]:
    """Return the runs of letters, with their vowel signs and joiners."""
    return _WORD.findall(text)


def length_in_letters(text: str) -> int:
    """Return a length that compares across scripts.

    Spaces do not count. A Chinese character counts as three letters, and a syllable as two.
    """
    wide = (2 if character else 1 for character, _ in _WIDE.findall(text))
    return len("".join(text.split())) + (0 if text.isascii() else sum(wide))


@lru_cache(maxsize=256)
def rules_for(code: str) -> Rules:
    """Return the rules of the language with this code, in any spelling."""
    tag = parse_code(code)
    if tag is None:
        return Rules(code, short_code(code), "", None)
    for script, region in ((tag.script, tag.region), (None, tag.region), (tag.script, None)):
        with suppress(UnknownLocaleError):
            locale = Locale(tag.language, region, script)
            return Rules(code, tag.language, tag.script, locale, bool(tag.region))
    with suppress(UnknownLocaleError):
        return Rules(code, tag.language, tag.script, Locale(tag.language), bool(tag.region))
    return Rules(code, tag.language, tag.script, None)
