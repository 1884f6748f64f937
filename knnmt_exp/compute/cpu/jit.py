"""Compiling kernels with numba, once for a machine."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.codegen import get_host_cpu_features, initialize_llvm

from knnmt_exp.artifacts.locks import lock

log = logging.getLogger(__name__)

_SIGNS = {"avx2": "vpsllvd", "f16c": "vcvtph2ps"}
_PROBE = """define <8 x i32> @probe(<8 x half> %h, <8 x i32> %i) {
    %wide = fpext <8 x half> %h to <8 x float>
    %bits = bitcast <8 x float> %wide to <8 x i32>
    %shifted = shl <8 x i32> %i, %bits
    ret <8 x i32> %shifted
}"""


def _features() -> set[str]:
    """What numba compiles for. Its settings can make that less than the processor has."""
    name, flags = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    flags = get_host_cpu_features() if flags is None else flags
    listed = {flag[1:] for flag in flags.split(",") if flag.startswith("+")}
    if name is None:
        return listed
    # A processor's name implies features, which only its code shows.
    initialize_llvm()
    machine = llvm.Target.from_default_triple().create_target_machine(name, flags)
    code = machine.emit_assembly(llvm.parse_assembly(_PROBE))
    return listed | {feature for feature, sign in _SIGNS.items() if sign in code}


FEATURES = _features()
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel. It allocates nothing, so it need not count references to arrays."""
    return numba.njit(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def allocating(function: Callable[..., Any]) -> Any:
    """A part of a kernel that makes arrays."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Any:
    """A function that runs without the GIL, and is compiled at its first call.

    numba keeps the machine code beside the source or, if it may not, in the user's cache.
    """
    # numba would miss a change in another file, so the name on disk stands for those too.
    function.__qualname__ += f"_{_building_blocks()}"
    try:
        compiled = numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:
        _warn_of_no_cache()
        return numba.njit(function, nogil=True, **_OPTIONS)
    compile_or_load = compiled.compile

    def in_turn(signature: Any) -> Any:
        """Parallel jobs wait for the first, as numba's cache has no lock of its own."""
        with lock(Path(compiled.stats.cache_path, "kernels.lock")):
            if not any(Path(compiled.stats.cache_path).glob(f"*.{function.__qualname__}-*")):
                _announce_compiling()
            return compile_or_load(signature)

    compiled.compile = in_turn
    return compiled


@cache
def _building_blocks() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


@cache
def _announce_compiling() -> None:
    log.info("Compiling kernels for this processor, once")


@cache
def _warn_of_no_cache() -> None:
    log.warning("Each start will compile its kernels. Set NUMBA_CACHE_DIR to a writable folder.")


def padded(array: np.ndarray, multiple: int, value: float = 0) -> np.ndarray:
    """The array with its last dimension filled up to a multiple."""
    missing = -array.shape[-1] % multiple
    if not missing:
        return array
    filling = np.full((*array.shape[:-1], missing), value, array.dtype)
    return np.concatenate([array, filling], -1)
