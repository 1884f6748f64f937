"""XLIFF 1.2 and 2, with what Trados and memoQ add to it."""

from knnmt_exp.formats.xliff.filling import XliffDocument
from knnmt_exp.formats.xliff.units import entries

__all__ = ["XliffDocument", "entries"]
