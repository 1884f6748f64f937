"""Units of measure after numbers."""

import regex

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
_OTHER_SPELLINGS = {"kB": "KB", "mL": "ml", "mcg": "μg", "lbs": "lb"}
UNIT_AFTER_NUMBER = regex.compile(
    r"[ \u00a0\u202f-]?(%|°[CF]|[kKMGTPE]i?[Bo]|[kMG]?(?:Hz|Wh?|Pa)|[mk]?[VA]h?|[mµμnck]m"
    r"|m[gLl]|[µμk]g|mcg|Nm|[mµμn]s|lbs?|oz|ft|psi|bar|mph|rpm|dB|px|[gm])(?![\p{Cased}\d_'’])"
)
_UNIT = regex.compile(rf"(?<=\d){UNIT_AFTER_NUMBER.pattern}")


def lost_units(text: str, other: str, other_rules: Rules) -> list[str]:
    """Return the unit symbols of `text` that `other` has neither as a symbol nor by name."""
    kept = set(map(_standard, _UNIT.findall(other)))
    return [
        symbol
        for symbol in dict.fromkeys(_UNIT.findall(text))
        if _standard(symbol) not in kept and not _is_named(_standard(symbol), other, other_rules)
    ]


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
