"""The default index's codes, in a file that faiss maps: it opens at once, and can be erased from.

Each list has its codes, packed as faiss scans them in blocks of 32, and then as many ids.
"""

from pathlib import Path
from typing import Any

import numpy as np

from knnmt_exp.artifacts.files import Folder, array_writer

LISTS = "lists"
BLOCK = 32
ID_BYTES = 8


class _Layout:
    def __init__(self, sizes: np.ndarray, code_size: int) -> None:
        self.sizes, self.capacities = sizes, -(-sizes // BLOCK) * BLOCK
        self.first_slots = np.cumsum(self.capacities) - self.capacities
        self.starts = self.first_slots * (code_size + ID_BYTES)


def write_lists(folder: Path, faiss: Any, inverted: Any) -> None:
    lists, code_size = inverted.invlists, inverted.code_size
    layout = _Layout(np.array([lists.list_size(i) for i in range(inverted.nlist)]), code_size)
    slots = np.empty(inverted.ntotal, np.int64)
    size = int(layout.capacities.sum()) * (code_size + ID_BYTES)
    with array_writer(folder / f"{LISTS}.npy", (size,), np.uint8) as write:
        for i in np.flatnonzero(layout.sizes).tolist():
            count, capacity = int(layout.sizes[i]), int(layout.capacities[i])
            codes = faiss.rev_swig_ptr(lists.get_codes(i), capacity * code_size)
            ids = np.full(capacity, -1)
            ids[:count] = faiss.rev_swig_ptr(lists.get_ids(i), count)
            write(layout.starts[i], np.concatenate([codes, ids.view(np.uint8)]))
            slots[ids[:count]] = layout.first_slots[i] + np.arange(count)
    np.save(folder / "list_sizes.npy", layout.sizes)
    np.save(folder / "slots.npy", slots)


def map_lists(folder: Path, faiss: Any, inverted: Any) -> None:
    """Give an empty index the lists that `write_lists` wrote."""
    path = folder / f"{LISTS}.npy"
    layout = _Layout(Folder(folder).array("list_sizes"), inverted.code_size)
    lists = faiss.OnDiskInvertedLists(inverted.nlist, inverted.code_size, str(path))
    offsets = np.load(path, mmap_mode="r").offset + layout.starts
    table = np.stack([layout.sizes, layout.capacities, offsets], 1)
    lists.lists.clear()
    place, append = faiss.OnDiskOneList(), lists.lists.push_back
    for row in table.tolist():
        place.size, place.capacity, place.offset = row
        append(place)
    lists.totsize, lists.read_only, lists.prefetch_nthread = path.stat().st_size, True, 0
    lists.do_mmap()
    lists.this.disown()
    inverted.replace_invlists(lists, True)
    inverted.ntotal = int(layout.sizes.sum())


def erasure(folder: Path, inverted: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in the file, and the bytes for them, that blank these rows' codes and ids."""
    files, code_size = Folder(folder), inverted.code_size
    layout, slots = _Layout(files.array("list_sizes"), code_size), files.array("slots")[rows]
    homes = layout.first_slots.searchsorted(slots, "right") - 1
    content, packer, blocks = files.array(LISTS), inverted.get_CodePacker(), {}
    for home, slot in zip(homes, (slots - layout.first_slots[homes]).tolist(), strict=True):
        start = layout.starts[home] + slot // BLOCK * BLOCK * code_size
        if start not in blocks:
            blocks[start] = content[start : start + BLOCK * code_size].copy()
        packer.pack_1(np.zeros(code_size, np.uint8), slot % BLOCK, blocks[start][None])
        ids = layout.starts[home] + layout.capacities[home] * code_size
        blocks[ids + slot * ID_BYTES] = np.array([-1]).view(np.uint8)
    places = [start + np.arange(len(block)) for start, block in blocks.items()]
    return np.concatenate(places), np.concatenate(list(blocks.values()))
