"""Translation Memory eXchange."""

from collections.abc import Iterator
from pathlib import Path

from knnmt_exp.corpus.formats.markup import elements, plain_text
from knnmt_exp.corpus.formats.text import Entry, Reading
from knnmt_exp.corpus.languages import pair_of

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def entries(path: Path, reading: Reading) -> Iterator[Entry]:
    for unit in elements(path, reading.encoding, "tu"):
        texts = {
            variant.get(XML_LANG) or variant.get("lang", ""): plain_text(variant.find("{*}seg"))
            for variant in unit.iterfind("{*}tuv")
        }
        unit.clear()
        yield pair_of(texts, reading.src, reading.tgt)
