"""Vectors that numba keeps in registers. Its own vectoriser leaves half the speed unused.

LLVM splits a vector into as many registers as the processor needs, so all but the products of
bytes is the same everywhere. Nothing here checks bounds. An array of uint16 holds fp16.
"""

import operator
import platform
from collections.abc import Callable
from functools import wraps
from itertools import accumulate
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from knnmt_exp.compute.cpu.jit import FEATURES, inlined

LANES, CACHE_LINE = 16, 64
# Four rows of running sums, this many lanes each, take half of the processor's registers.
WIDE = 64 if "avx512bw" in FEATURES else 16
_IN_A_REGISTER = 16 if "avx512bw" in FEATURES else 8
_VNNI = ("avx512vnni" if "avx512bw" in FEATURES else "avxvnni") in FEATURES
# Without VNNI, x86 sums products of bytes almost twice as fast in 16 bits as in 32.
SHORT_SUMS = "avx2" in FEATURES and not _VNNI
# Elsewhere LLVM would call a function that numba does not have.
_CONVERTS_FP16 = "f16c" in FEATURES or platform.machine() in ("arm64", "aarch64")
FLOAT, HALF, INT, SHORT, BYTE = ir.FloatType(), ir.HalfType(), *map(ir.IntType, (32, 16, 8))
_STORED = {types.float32: FLOAT, types.uint16: SHORT, types.int32: INT}


class Vector(types.Type):
    def __init__(self, lanes: int, whole: bool = False) -> None:
        self.lanes, self.whole = lanes, whole  # int32 if whole, else float32
        super().__init__(f"{'int' if whole else 'float'}32x{lanes}")

    @property
    def in_llvm(self) -> Any:
        return ir.VectorType(INT if self.whole else FLOAT, self.lanes)


@register_model(Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.in_llvm)


def _instruction(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(code, *values)` callable in kernels. `result` gives its type from theirs."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(_context: Any, *given: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                code = _Code(context, builder, given, signature.return_type)
                return emit(code, *cgutils.unpack_tuple(builder, packed[0]))

            return result(*given)(types.StarArgTuple.from_types(given)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(prefer_literal=True)(typed)

    return define


class _Code:
    """LLVM's builder, with the types of the instruction in hand."""

    def __init__(self, context: Any, builder: Any, given: Any, result: Any) -> None:
        self.context, self.builder, self.given, self.result = context, builder, given, result

    def __getattr__(self, name: str) -> Any:
        return getattr(self.builder, name)

    def address(self, array: Any, index: Any, pointee: Any) -> Any:
        """Of `array[index]`, which are the first two arguments."""
        kind, indices = self.given[0], cgutils.unpack_tuple(self.builder, index)
        view = self.context.make_array(kind)(self.context, self.builder, array)
        places = [self.cast(*each, types.intp) for each in zip(indices, self.given[1], strict=True)]
        pointer = cgutils.get_item_pointer(self.context, self.builder, kind, view, places)
        return self.bitcast(pointer, pointee.as_pointer())

    def cast(self, value: Any, kind: Any, wanted: Any) -> Any:
        return self.context.cast(self.builder, value, kind, wanted)

    def spread(self, value: Any, kind: Any, vector: Vector) -> Any:
        """A number in every lane. A vector stays as it is."""
        if isinstance(kind, Vector):
            return value
        number = self.cast(value, kind, types.int32 if vector.whole else types.float32)
        first = self.insert_element(vector.in_llvm(None), number, INT(0))
        return self.pick([0] * vector.lanes, first)

    def pick(self, lanes: Any, first: Any, second: Any = None) -> Any:
        return self.shuffle_vector(first, second or first, ir.VectorType(INT, len(lanes))([*lanes]))

    def llvm(self, name: str, result: Any, *values: Any) -> Any:
        signature = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.module, signature, f"llvm.{name}")
        return self.call(function, values)

    def larger(self, a: Any, b: Any) -> Any:
        return self.select(self.fcmp_ordered(">", a, b), a, b)

    def fold(self, vector: Any, lanes: int, join: Callable[[Any, Any], Any]) -> Any:
        while (size := vector.type.count) > lanes:
            vector = join(*(self.pick(range(i, i + size // 2), vector) for i in (0, size // 2)))
        return vector


def _arithmetic(functions: tuple[Any, ...], emit: Callable[[_Code, Any, Any], Any]) -> None:
    """Let these operators take two vectors of floats, or one and then a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.args, signature.return_type)
        return emit(code, values[0], code.spread(values[1], code.given[1], code.result))

    for function in functions:
        type_callable(function)(lambda _: lambda a, b: a if isinstance(a, Vector) else None)
        lower_builtin(function, Vector, types.Any)(generate)


_arithmetic((operator.add, operator.iadd), lambda code, a, b: code.fadd(a, b, flags=["contract"]))
_arithmetic((operator.sub,), lambda code, a, b: code.fsub(a, b, flags=["contract"]))
_arithmetic((operator.mul,), lambda code, a, b: code.fmul(a, b, flags=["contract"]))
_arithmetic((operator.truediv,), lambda code, a, b: code.fdiv(a, b))


def _from_fp16(code: _Code, bits: Any) -> Any:
    half, whole, single = (ir.VectorType(kind, bits.type.count) for kind in (HALF, INT, FLOAT))
    if _CONVERTS_FP16:
        return code.fpext(code.bitcast(bits, half), single)
    moved = code.and_(code.shl(code.sext(bits, whole), whole(13)), whole(0x8FFFFFFF))
    return code.fmul(code.bitcast(moved, single), single(2.0**112))  # the exponents' biases differ


def _to_fp16(code: _Code, vector: Any) -> Any:
    half, whole, short = (ir.VectorType(kind, vector.type.count) for kind in (HALF, INT, SHORT))
    if _CONVERTS_FP16:
        return code.bitcast(code.fptrunc(vector, half), short)
    bits = code.add(code.bitcast(code.fmul(vector, vector.type(2.0**-112)), whole), whole(1 << 12))
    sign = code.and_(code.lshr(bits, whole(16)), whole(0x8000))
    return code.trunc(code.or_(sign, code.lshr(bits, whole(13))), short)


def _read(array: Any, _index: Any, lanes: Any) -> Vector:
    return Vector(lanes.literal_value, array.dtype == types.int32)


def _first(vector: Vector, *_: Any) -> Vector:
    return vector


@_instruction(lambda shape, dtype: types.Array(dtype.dtype, len(shape), "C"))
def empty(code: _Code, shape: Any, _dtype: Any) -> Any:
    """Like `np.empty`, but it starts a cache line, so that no vector straddles two."""
    context, builder = code.context, code.builder
    sizes = zip(cgutils.unpack_tuple(builder, shape), code.given[0], strict=True)
    shape = [code.cast(*size, types.intp) for size in sizes]
    item = context.get_constant(types.intp, code.result.dtype.bitwidth // 8)
    size, *strides = reversed([*accumulate([item, *reversed(shape)], code.mul)])
    owner = context.nrt.meminfo_alloc_aligned(builder, size, CACHE_LINE)
    array = context.make_array(code.result)(context, builder)
    data = code.bitcast(context.nrt.meminfo_data(builder, owner), array.data.type)
    populate_array(array, data, shape, strides, item, owner)
    return array._getvalue()


@_instruction(lambda value, lanes: Vector(lanes.literal_value, isinstance(value, types.Integer)))
def filled(code: _Code, value: Any, _lanes: Any) -> Any:
    return code.spread(value, code.given[0], code.result)


@_instruction(_read)
def load(code: _Code, array: Any, index: Any, _lanes: Any) -> Any:
    """So many lanes, from `array[index]` on."""
    stored = ir.VectorType(_STORED[code.given[0].dtype], code.result.lanes)
    vector = code.builder.load(code.address(array, index, stored), align=1)
    return _from_fp16(code, vector) if stored.element == SHORT else vector


@_instruction(_read)
def spread(code: _Code, array: Any, index: Any, _lanes: Any) -> Any:
    """`array[index]` in every lane."""
    number = code.builder.load(code.address(array, index, _STORED[code.given[0].dtype]))
    return code.spread(number, code.given[0].dtype, code.result)


@_instruction(lambda *_: types.none)
def store(code: _Code, array: Any, index: Any, vector: Any) -> None:
    stored = ir.VectorType(_STORED[code.given[0].dtype], vector.type.count)
    vector = _to_fp16(code, vector) if stored.element == SHORT else vector
    code.builder.store(vector, code.address(array, index, stored), align=1)


@_instruction(lambda *_: types.none)
def store_bytes(code: _Code, array: Any, index: Any, vector: Any) -> None:
    """Write the lowest byte of each lane's whole part, whatever the array's type."""
    whole, stored = (ir.VectorType(kind, vector.type.count) for kind in (INT, BYTE))
    vector = code.trunc(code.fptosi(vector, whole), stored)
    code.builder.store(vector, code.address(array, index, stored), align=1)


@_instruction(lambda *_: types.none)
def prefetch(code: _Code, array: Any, index: Any) -> None:
    """Start to bring a cache line near. The index may lie outside the array."""
    read, to_second_level, data = INT(0), INT(2), INT(1)
    address = code.address(array, index, BYTE)
    code.llvm("prefetch.p0", ir.VoidType(), address, read, to_second_level, data)


@_instruction(_first)
def maximum(code: _Code, a: Any, b: Any) -> Any:
    return code.larger(a, code.spread(b, code.given[1], code.result))


@_instruction(_first)
def minimum(code: _Code, a: Any, b: Any) -> Any:
    b = code.spread(b, code.given[1], code.result)
    return code.select(code.fcmp_ordered("<", a, b), a, b)


@_instruction(lambda _: types.float32)
def largest(code: _Code, vector: Any) -> Any:
    return code.extract_element(code.fold(vector, 1, code.larger), INT(0))


@_instruction(lambda _: types.float32)
def total(code: _Code, vector: Any) -> Any:
    return code.extract_element(code.fold(vector, 1, code.fadd), INT(0))


@_instruction(lambda *_: types.int64)
def lanes_above(code: _Code, vector: Any, bound: Any) -> Any:
    """A bit for each lane that is above the bound."""
    above = code.fcmp_ordered(">", vector, code.spread(bound, code.given[1], code.given[0]))
    return code.zext(code.bitcast(above, ir.IntType(vector.type.count)), ir.IntType(64))


@_instruction(lambda _: types.int64)
def lowest_bit(code: _Code, bits: Any) -> Any:
    return code.cttz(bits, ir.IntType(1)(0))


@_instruction(_first)
def rotated(code: _Code, vector: Any, _by: Any) -> Any:
    lanes, by = code.result.lanes, code.given[1].literal_value
    return code.pick([(lane + by) % lanes for lane in range(lanes)], vector)


@_instruction(_first)
def pair_sums(code: _Code, a: Any, b: Any) -> Any:
    """a0 + a1, a2 + a3, ..., b0 + b1, ..."""
    return code.fadd(*(code.pick(range(i, 2 * a.type.count, 2), a, b) for i in (0, 1)))


@_instruction(lambda _, lanes: Vector(lanes.literal_value))
def folded(code: _Code, vector: Any, _lanes: Any) -> Any:
    """The sum of the vector's parts of so many lanes."""
    return code.fold(vector, code.result.lanes, code.fadd)


@_instruction(_first)
def hadamard(code: _Code, vector: Any) -> Any:
    """The Walsh-Hadamard transform: a rotation that also lengthens by the root of the lanes."""
    lanes = range(code.result.lanes)
    for bit in (1 << i for i in range(lanes[-1].bit_length())):
        signs = vector.type([-1.0 if i & bit else 1.0 for i in lanes])
        partners = code.pick([i ^ bit for i in lanes], vector)
        vector = code.llvm(f"fmuladd.v{len(lanes)}f32", vector.type, vector, signs, partners)
    return vector


@_instruction(lambda vector: Vector(vector.lanes))
def floats(code: _Code, vector: Any) -> Any:
    return code.sitofp(vector, code.result.in_llvm)


@_instruction(lambda vector: Vector(vector.lanes))
def as_floats(code: _Code, vector: Any) -> Any:
    """The same bits."""
    return code.bitcast(vector, code.result.in_llvm)


@_instruction(_first)
def half_bytes(code: _Code, vector: Any, _high: Any) -> Any:
    """The low (0) or high (1) four bits of every byte."""
    shifted = code.lshr(vector, vector.type(4 * code.given[1].literal_value))
    return code.and_(shifted, vector.type(0x0F0F0F0F))


@_instruction(_first)
def absolute(code: _Code, vector: Any) -> Any:
    return code.llvm(f"fabs.v{vector.type.count}f32", vector.type, vector)


@_instruction(_first)
def rounded(code: _Code, vector: Any) -> Any:
    return code.llvm(f"rint.v{vector.type.count}f32", vector.type, vector)


@_instruction(_first)
def _low_bits_as_exponent(code: _Code, vector: Any) -> Any:
    whole = ir.VectorType(INT, vector.type.count)
    return code.bitcast(code.shl(code.bitcast(vector, whole), whole(23)), vector.type)


@inlined
def exp(x: Any) -> Any:
    """For x up to 80, to six digits. Below -60 it gives e^-60, so products stay normal numbers."""
    x = maximum(x, -60.0)
    rounder = 1.5 * 2**23 + 127  # a float this large has no fraction; 127 is the exponent's bias
    power = x * 1.44269504 + rounder
    rest = (power - rounder) * -0.69314718 + x
    series = ((rest * 0.00829031 + 0.04189793) * rest + 0.16667636) * rest + 0.49999150
    return ((series * rest + 0.99999970) * rest + 1.0) * _low_bits_as_exponent(power)


def _by_register(emit: Callable[..., Any]) -> Any:
    """An instruction on vectors of int32 that `emit` gives for one register of each."""

    @wraps(emit)
    def whole(code: _Code, *vectors: Any) -> Any:
        parts = [
            emit(code, *(code.pick(range(i, i + _IN_A_REGISTER), each) for each in vectors))
            for i in range(0, code.result.lanes, _IN_A_REGISTER)
        ]
        while len(parts) > 1:
            parts = [*parts[2:], code.pick(range(2 * parts[0].type.count), *parts[:2])]
        return parts[0]

    return _instruction(_first)(whole)


@_by_register
def add_products(code: _Code, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each lane the dot product of its four unsigned bytes with its four signed ones.

    With SHORT_SUMS a lane holds two 16-bit sums, each for a pair of its bytes. A pair's products
    saturate, and the sums wrap round.
    """
    lanes = sums.type.count
    if _VNNI:
        return code.llvm(f"x86.avx512.vpdpbusd.{32 * lanes}", sums.type, sums, unsigned, signed)
    a, b = (code.bitcast(v, ir.VectorType(BYTE, 4 * lanes)) for v in (unsigned, signed))
    if SHORT_SUMS:
        name = {8: "x86.avx2.pmadd.ub.sw", 16: "x86.avx512.pmaddubs.w.512"}[lanes]
        pairs = code.llvm(name, ir.VectorType(SHORT, 2 * lanes), a, b)
        return code.bitcast(code.add(code.bitcast(sums, pairs.type), pairs), sums.type)
    whole = ir.VectorType(INT, 4 * lanes)
    products = code.mul(code.zext(a, whole), code.sext(b, whole))
    for byte in range(4):
        sums = code.add(sums, code.pick(range(byte, 4 * lanes, 4), products))
    return sums


@_by_register
def add_sums(code: _Code, totals: Any, sums: Any) -> Any:
    """Add to each int32 what `add_products` has summed in that lane."""
    if SHORT_SUMS:
        name = {8: "x86.avx2.pmadd.wd", 16: "x86.avx512.pmaddw.d.512"}[sums.type.count]
        pairs = code.bitcast(sums, ir.VectorType(SHORT, 2 * sums.type.count))
        sums = code.llvm(name, totals.type, pairs, pairs.type(1))
    return code.add(totals, sums)


@_instruction(lambda _: types.int32)
def as_sums(code: _Code, products: Any) -> Any:
    """The lane that `add_products` would make of these, which are its bytes' products in turn."""
    whole = code.fptosi(code.fold(products, 4, code.fadd), ir.VectorType(INT, 4))
    pairs = code.add(code.pick([0, 2], whole), code.pick([1, 3], whole))
    if SHORT_SUMS:
        return code.bitcast(code.trunc(pairs, ir.VectorType(SHORT, 2)), INT)
    return code.extract_element(code.fold(pairs, 1, code.add), INT(0))
