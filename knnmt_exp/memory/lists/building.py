"""Making the lists: axes and centres from a sample, and then two passes over the keys."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.memory.entries import Entries
from knnmt_exp.memory.lists.layout import (
    BLOCK,
    LISTS,
    MIDDLE,
    dimensions_for,
    lists_for,
    no_key,
    sample_size,
)
from knnmt_exp.memory.lists.search import Centres, Projection
from knnmt_exp.progress import progress

ROUNDS = 8
KEYS_FOR_AXES = 16_384
FEWEST = 3  # keys behind a centre, which would otherwise give an erased key away
CHUNK = 1_024
STEP = 0.3352  # standard deviations: the best even spacing of 16 levels for a normal variable


def write_lists(folder: Path, entries: Entries) -> None:
    random, runtime = np.random.default_rng(0), Runtime()
    sample = random.choice(len(entries), sample_size(len(entries)), replace=False)
    mean, axes = _main_axes(entries.keys_at(np.sort(sample[:KEYS_FOR_AXES])), random)
    project = Projection(mean, axes)

    def projected(rows: np.ndarray | slice) -> np.ndarray:
        return project(entries.keys_at(rows).numpy())

    def each_chunk(work: Callable[[slice], np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
        with progress("indexing", len(entries), "keys") as bar:
            for rows, found in map_batches(work, entries.chunks(CHUNK), runtime):
                yield rows, found
                bar.update(len(found))

    points = np.concatenate([*map(projected, np.array_split(sample, -(-len(sample) // CHUNK)))])
    centres = _k_means(points, lists_for(len(entries)), runtime)
    del points
    nearest = Centres(centres).nearest
    homes = np.concatenate(
        [found for _, found in each_chunk(lambda rows: nearest(projected(rows), 1))]
    )[:, 0]
    starts, slots = _places(homes, len(centres))
    blocks = np.tile(no_key(len(axes))[:, None], (starts[-1], 1, BLOCK))
    for rows, columns in each_chunk(
        lambda rows: _columns(projected(rows), centres[homes[rows]], rows)
    ):
        blocks[slots[rows] // BLOCK, :, slots[rows] % BLOCK] = columns
    arrays = {"mean": mean, "axes": axes, "centres": centres, "starts": starts, "slots": slots}
    for name, array in (arrays | {LISTS: blocks}).items():
        np.save(folder / f"{name}.npy", array)


def _main_axes(keys: Tensor, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and [dimensions, width] axes, turned at random so that all vary alike."""
    mean, dimensions = keys.mean(0), dimensions_for(keys.shape[1])
    main = torch.linalg.eigh((keys.sub_(mean).T @ keys).double())[1][:, -dimensions:]
    turn = torch.linalg.qr(torch.from_numpy(random.standard_normal((dimensions, main.shape[1]))))[0]
    return mean.numpy(), (turn @ main.T).float().contiguous().numpy()


def _k_means(points: np.ndarray, count: int, runtime: Runtime) -> np.ndarray:
    """The points come in random order. A centre that draws too few of them is dropped."""
    centres, chunks = points[:count], np.array_split(points, -(-len(points) // CHUNK))
    with progress("clustering", ROUNDS, "rounds") as bar:
        for _ in range(ROUNDS):
            found = map_batches(partial(Centres(centres).nearest, n=1), chunks, runtime)
            homes = torch.from_numpy(np.concatenate([homes for _, homes in found])[:, 0])
            sums = torch.zeros(centres.shape).index_add_(0, homes, torch.from_numpy(points))
            sizes = homes.bincount(minlength=len(centres))
            centres = (sums / sizes[:, None])[sizes >= min(FEWEST, len(points))].numpy()
            bar.update()
    return centres


def _places(homes: np.ndarray, lists: int) -> tuple[np.ndarray, np.ndarray]:
    """The block at which each list starts, and each key's slot."""
    sizes = np.bincount(homes, minlength=lists)
    starts = np.cumsum([0, *-(-sizes // BLOCK)])
    gaps = BLOCK * starts[:-1] - (np.cumsum(sizes) - sizes)
    slots = np.empty(len(homes), np.int64)
    slots[np.argsort(homes, kind="stable")] = np.arange(len(homes)) + np.repeat(gaps, sizes)
    return starts, slots


def _columns(keys: np.ndarray, centres: np.ndarray, rows: slice) -> np.ndarray:
    """Each key as `layout` has it."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", a, b)[:, None]

    rest = keys - centres
    squared = dot(rest, rest)
    spacing = STEP * np.sqrt(squared / keys.shape[1]) + 1e-20
    codes = (rest / spacing + (MIDDLE + 0.5)).clip(0, 15).astype(np.uint8)
    rough = codes - np.float32(MIDDLE)
    step = squared / dot(rough, rest).clip(1e-20)  # makes the product with the key itself exact
    offset = -(dot(centres, centres) + squared) / 2 - step * dot(centres, rough)
    low, high = np.hsplit(codes, 2)
    packed = (
        low | high << 4,
        step,
        offset,
        np.arange(rows.start, rows.stop, dtype=np.int32)[:, None],
    )
    return np.hstack([part.view(np.int32) for part in packed])
