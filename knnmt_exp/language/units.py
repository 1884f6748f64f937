"""Units of measure after numbers."""

from collections import defaultdict
from functools import lru_cache

import regex
from babel.numbers import is_currency

from knnmt_exp.language import cldr
from knnmt_exp.language.rules import Rules

# Symbols that are the same in most languages, with their names in CLDR.
_CLDR_UNITS = {
    "%": "concentr-percent",
    "°C": "temperature-celsius",
    "°F": "temperature-fahrenheit",
    **{f"{p}B": f"digital-{name}byte" for p, name in (("K", "kilo"), ("M", "mega"))},
    **{f"{p}B": f"digital-{name}byte" for p, name in (("G", "giga"), ("T", "tera"), ("P", "peta"))},
    **{"Hz": "frequency-hertz", "kHz": "frequency-kilohertz", "MHz": "frequency-megahertz"},
    **{"GHz": "frequency-gigahertz", "W": "power-watt", "kW": "power-kilowatt"},
    **{"MW": "power-megawatt", "GW": "power-gigawatt", "kWh": "energy-kilowatt-hour"},
    **{"V": "electric-volt", "A": "electric-ampere", "mA": "electric-milliampere"},
    **{"Pa": "pressure-pascal", "kPa": "pressure-kilopascal", "MPa": "pressure-megapascal"},
    **{"bar": "pressure-bar", "psi": "pressure-pound-force-per-square-inch"},
    **{"nm": "length-nanometer", "μm": "length-micrometer", "mm": "length-millimeter"},
    **{"cm": "length-centimeter", "m": "length-meter", "km": "length-kilometer"},
    **{"μg": "mass-microgram", "mg": "mass-milligram", "g": "mass-gram", "kg": "mass-kilogram"},
    **{"ns": "duration-nanosecond", "μs": "duration-microsecond", "ms": "duration-millisecond"},
    **{"lb": "mass-pound", "oz": "mass-ounce", "ft": "length-foot", "ml": "volume-milliliter"},
    **{"mph": "speed-mile-per-hour", "Nm": "torque-newton-meter", "px": "graphics-pixel"},
}
# Units that are written in words or in each language's own short form.
_NAMED_UNITS = (
    *(f"length-{name}" for name in ("inch", "yard", "mile")),
    *(f"area-square-{name}" for name in ("foot", "meter", "mile", "kilometer")),
    *(f"duration-{name}" for name in ("second", "minute", "hour", "day", "week", "month", "year")),
    *("volume-liter", "volume-gallon", "speed-kilometer-per-hour"),
)
_WRITES_OCTETS = ("fr", "ro")
_ALSO_WORDS = {"in", "a", "y", "w", "o", "i", "j", "d", "t", "v", "s", "f", "p", "m"}
MAX_ENDING = 2  # letters that inflection may add to a unit's name
_OTHER_SPELLINGS = {"kB": "KB", "mL": "ml", "mcg": "μg", "lbs": "lb"}
UNIT_AFTER_NUMBER = regex.compile(
    r"[ \u00a0\u202f-]?(%|°[CF]|[kKMGTPE]i?[Bo]|[kMG]?(?:Hz|Wh?|Pa)|[mk]?[VA]h?|[mµμnck]m"
    r"|m[gLl]|[µμk]g|mcg|Nm|[mµμn]s|lbs?|oz|ft|psi|bar|mph|rpm|dB|px|[gm])(?![\p{Cased}\d_'’])"
)
_UNIT = regex.compile(rf"(?<=\d){UNIT_AFTER_NUMBER.pattern}")


def lost_units(text: str, rules: Rules, other: str, other_rules: Rules) -> list[str]:
    """Return the unit symbols of `text` that `other` has neither as a symbol nor by name."""
    kept = set(map(_standard, _UNIT.findall(other)))
    return [
        symbol
        for symbol in dict.fromkeys(_UNIT.findall(text))
        if (rules.code in _WRITES_OCTETS or not symbol.endswith("o"))  # German's Mio is a million
        and _standard(symbol) not in kept
        and not _is_named(_standard(symbol), other, other_rules)
    ]


def units_at(text: str, position: int, rules: Rules) -> frozenset[str]:
    """Return the units that the words after a number may name, or the code of its currency."""
    following = " ".join(text[position : position + 32].lstrip("-").split())
    if (code := regex.match(r"[A-Z]{3}\b", following)) and is_currency(code[0]):
        return frozenset({code[0]})
    names, following = _units_by_name(rules), following.casefold()
    for length in range(len(following), 0, -1):
        if units := names.get(following[:length]):
            ending = regex.match(r"[\p{L}\p{M}'’]*+", following[length:])
            if ending and len(ending[0]) <= (MAX_ENDING if length > 4 else 0):
                return units
    return frozenset()


@lru_cache(maxsize=64)
def _units_by_name(rules: Rules) -> dict[str, frozenset[str]]:
    """Short names that are also words, such as "in", are left out."""
    units: dict[str, set[str]] = defaultdict(set)
    for symbol, unit in _CLDR_UNITS.items():
        units[symbol.casefold()].add(unit)
    for unit in (*_CLDR_UNITS.values(), *_NAMED_UNITS):
        for name in cldr.unit_names(unit, rules):
            units[name.casefold().rstrip(".")].add(unit)
    return {
        name: frozenset(meanings)
        for name, meanings in units.items()
        if len(name) > 2 or (name.isalpha() and name not in _ALSO_WORDS)
    }


def _standard(symbol: str) -> str:
    """Some languages write the byte as o."""
    symbol = regex.sub("o$", "B", symbol).replace("µ", "μ")
    return _OTHER_SPELLINGS.get(symbol, symbol)


def _is_named(symbol: str, text: str, rules: Rules) -> bool:
    if symbol == "%":  # which may also stand before its number
        return bool(regex.search("[%٪％]", text) or _has_name("concentr-percent", text, rules))
    if symbol in _CLDR_UNITS:
        return _has_name(_CLDR_UNITS[symbol], text, rules)
    return rules.script != "Latn"  # it may be spelled in that script, and CLDR cannot say how


def _has_name(unit: str, text: str, rules: Rules) -> bool:
    return bool(cldr.words_for_unit(unit, rules).search(text))
