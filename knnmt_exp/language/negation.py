"""Finding, removing and adding a negation, by each language's commonest words."""

import re
from typing import NamedTuple

from knnmt_exp.language.codes import short_code


class Negation(NamedTuple):
    words: str  # with spaces between
    particle: str = ""  # a pattern that can go, leaving a sentence; by default the first word
    verbs: str = ""  # a pattern of words to negate
    negated: str = ""  # what becomes of one

    def count(self, text: str) -> int:
        pattern = "|".join(self.words.split())
        return len(re.findall(rf"(?i)\b(?:{pattern})\b", text.replace("’", "'")))

    def removed(self, text: str) -> str:
        """The text without its one negation, or "" if there is no such text."""
        pattern = rf" (?:{self.particle or self.words.split()[0]})\b"
        changed = re.sub(pattern, lambda found: "".join(found.groups("")), text, count=1)
        return changed if changed != text and self.count(changed) == 0 else ""

    def added(self, text: str) -> str:
        """The text with its first such verb negated, or ""."""
        changed = re.sub(rf"(?<= )({self.verbs})(?= )", self.negated, text, count=1)
        return changed if self.verbs and changed != text else ""


_NEGATIONS = {
    "en": Negation(
        "not no never none nothing nobody neither nor without cannot can't won't don doesn didn "
        "isn aren wasn weren hasn haven hadn shouldn wouldn couldn mustn needn",
        verbs="is|are|was|were|should|must|may|will|shall",
        negated=r"\1 not",
    ),
    "de": Negation(
        "nicht kein keine keinem keinen keiner keines keinerlei keinesfalls nie niemals nichts "
        "niemand weder ohne",
        verbs="ist|sind|war|wird|werden|kann|können|darf|sollte|sollten",
        negated=r"\1 nicht",
    ),
    "fr": Negation(
        "ne n non sans", r"ne( \w+) pas", "peut|peuvent|doit|doivent|sont|sera", r"ne \1 pas"
    ),
    "es": Negation("no nunca ningún ninguna nada ni sin", "", "es|son|está|puede|debe", r"no \1"),
    "it": Negation("non mai nessun nessuna niente né senza", "", "è|sono|può|deve", r"non \1"),
    "pt": Negation("não nunca nenhum nenhuma nada nem sem", "", "é|são|pode|deve", r"não \1"),
    "ro": Negation("nu n nici niciun nicio nimic fără", "", "este|sunt|poate|trebuie", r"nu \1"),
    "nl": Negation("niet geen nooit niets noch zonder", "", "is|zijn|wordt|kan|mag", r"\1 niet"),
    "sv": Negation("inte ej ingen inget inga aldrig utan", "", "är|kan|ska|får", r"\1 inte"),
    "pl": Negation("nie nigdy żaden żadna nic ani bez", "", "jest|są|może|należy", r"nie \1"),
    "ru": Negation("не нет ни никогда нельзя без", "", "может|должен|должна|будет", r"не \1"),
}


def negation_in(language: str) -> Negation | None:
    return _NEGATIONS.get(short_code(language))
