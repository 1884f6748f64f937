"""Gettext catalogs."""

from knnmt_exp.formats.po.catalog import mo_entries, po_entries
from knnmt_exp.formats.po.filling import PoDocument

__all__ = ["PoDocument", "mo_entries", "po_entries"]
