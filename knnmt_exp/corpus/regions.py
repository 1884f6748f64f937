"""Choosing among the regions of the target language that a memory or a glossary holds."""

import logging
from collections.abc import Callable, Hashable, Sequence

from knnmt_exp.language.codes import (
    NO_REGION,
    OTHER_REGION,
    closest_code,
    region_distance,
    standard_code,
)

log = logging.getLogger(__name__)


def in_wanted_region(
    codes: Sequence[str], source_of: Callable[[int], Hashable], wanted: str, label: object
) -> list[bool]:
    """Return for each entry whether it is kept, given the code of each entry's target.

    The wanted region is kept, or else the nearest one, with a warning. An entry with no code is
    always kept. One for the language in general, such as `de` beside `de-CH`, is kept unless the
    region has its own translation of that source, as a program's catalogs fall back too.
    """
    present = sorted(set(codes) - {""})
    chosen = closest_code(wanted, present)
    if chosen is None:
        return [True] * len(codes)
    if region_distance(wanted, chosen) == OTHER_REGION:
        log.warning("%s holds nothing for %s, so its %s is used.", label, wanted, chosen)
    distances = {code: region_distance(chosen, code) for code in present}
    if others := sorted({standard_code(c) for c in present if distances[c] == OTHER_REGION}):
        log.info("%s also holds %s, which data.tgt can choose.", label, ", ".join(others))
    regional = set()
    if NO_REGION in distances.values():
        own = {code for code in present if distances[code] < NO_REGION}
        regional = {source_of(number) for number, code in enumerate(codes) if code in own}
    return [
        not code
        or distances[code] < NO_REGION
        or (distances[code] == NO_REGION and source_of(number) not in regional)
        for number, code in enumerate(codes)
    ]
