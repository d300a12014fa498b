"""A row of factors as a Numba value that lives in vector registers. All LLVM intrinsics are here.

Left to the auto-vectoriser, loops over NumPy rows go through memory at every step. A `Row` is instead a
few 16-float LLVM vectors, which LLVM lowers to whatever the processor has: AVX-512, AVX2, SSE or NEON.
Rows take `+`, `-`, `*` and `/` with each other and with float32. A position counts elements from the
start of a contiguous array, and nothing here checks bounds.
"""

# Numba has no type annotations.
# mypy: allow-subclassing-any, allow-untyped-decorators

import operator
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from shared.factorization.native.jit import Matrix, inlined
from shared.factorization.native.threads import LANES

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_FUSED = ("contract", "nsz")


class Row(types.Type):
    """The Numba type of a row of `width` floats."""

    def __init__(self, width: int) -> None:
        self.vectors = width // LANES
        super().__init__(f"Row{width}")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.ArrayType(_VECTOR, row.vectors))


def _shuffle(builder: Any, x: Any, y: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(x, y, ir.VectorType(_INT, len(lanes))(lanes))


def _vectors(builder: Any, value: Any, count: int = 1) -> list[Any]:
    """The vectors of a row, or a float repeated to fill as many."""
    if value.type != _FLOAT:
        return list(cgutils.unpack_tuple(builder, value))
    first = builder.insert_element(_VECTOR(None), value, _INT(0))
    return [_shuffle(builder, first, first, [0] * LANES)] * count


def _sum_of_products(builder: Any, xs: Any, ys: Any) -> Any:
    products = [builder.fmul(x, y, flags=_FUSED) for x, y in zip(xs, ys, strict=True)]
    return reduce(lambda a, b: builder.fadd(a, b, flags=_FUSED), products)


def _quarters(*lanes: int) -> list[int]:
    """The same shuffle within each four lanes: the cheapest kind."""
    return [quarter + lane for quarter in range(0, LANES, 4) for lane in lanes]


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


def _addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    start = builder.bitcast(_address(context, builder, signature, args), _VECTOR.as_pointer())
    return [builder.gep(start, [_INT(n)]) for n in range(signature.args[2].vectors)]


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **flags)


def _define(operation: Any, instruction: str) -> None:
    def result(x: Any, y: Any) -> Any:
        kinds = {x, y} - {types.float32}
        return kinds.pop() if len(kinds) == 1 and all(isinstance(kind, Row) for kind in kinds) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(_vectors(builder, arg, signature.return_type.vectors) for arg in args), strict=True)
        return cgutils.pack_array(builder, [getattr(builder, instruction)(*xy, flags=_FUSED) for xy in pairs])

    type_callable(operation)(lambda context: result)
    for operands in (Row, Row), (types.float32, Row), (Row, types.float32):
        lower_builtin(operation, *operands)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic(prefer_literal=True)
def zeros(typing: Any, width: Any) -> Any:
    """A row of zeros. `width` must be a constant."""
    row = Row(width.literal_value)
    return row(width), lambda context, *_: context.get_value_type(row)(None)


@intrinsic
def at(typing: Any, array: Any, position: Any) -> Any:
    """One element, without Numba's test for a negative position."""
    return array.dtype(array, types.int64), lambda *call: call[1].load(_address(*call))


@intrinsic
def load(typing: Any, array: Any, position: Any, row: Any) -> Any:
    """A row as wide as `row`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args)
        return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])

    return row(array, types.int64, row), emit


@intrinsic
def store(typing: Any, array: Any, position: Any, row: Any) -> Any:
    """Write a row into the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for n, address in enumerate(_addresses(context, builder, signature, args)):
            builder.store(builder.extract_value(args[2], n), address, align=4)

    return types.void(array, types.int64, row), emit


@intrinsic(prefer_literal=True)
def prefetch(typing: Any, array: Any, position: Any, row: Any, level: Any) -> Any:
    """Start to bring a row as wide as `row` into the cache of this level. It cannot fault."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for address in _addresses(context, builder, signature, args):
            locality = _INT(4 - level.literal_value)
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), locality, _INT(1))

    return types.void(array, types.int64, row, level), emit


@intrinsic
def dot(typing: Any, x: Any, y: Any) -> Any:
    """The dot product of two rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        products = _sum_of_products(builder, *(_vectors(builder, row) for row in args))
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), products, fastmath=("reassoc",))

    return types.float32(x, y), emit


@intrinsic
def quad(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """A *quad* is a one-vector row that repeats four numbers four times."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _VECTOR(None)
        for lane, number in enumerate(args):
            vector = builder.insert_element(vector, number, _INT(lane))
        return cgutils.pack_array(builder, [_shuffle(builder, vector, vector, [0, 1, 2, 3] * 4)])

    return Row(LANES)(a, b, c, d), emit


@intrinsic
def dots(typing: Any, x: Any, rows: Any) -> Any:
    """The quad of the dot products of `x` with four rows, in half the shuffles of four calls of `dot`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold(left: Any, right: Any, *lanes: int) -> Any:
            low, high = (_quarters(*(lane + by for lane in lanes)) for by in (0, 2))
            return builder.fadd(_shuffle(builder, left, right, low), _shuffle(builder, left, right, high))

        four = [_vectors(builder, row) for row in cgutils.unpack_tuple(builder, args[1])]
        a, b, c, d = (_sum_of_products(builder, _vectors(builder, args[0]), row) for row in four)
        total = fold(fold(a, b, 0, 16, 1, 17), fold(c, d, 0, 16, 1, 17), 0, 1, 16, 17)
        for gap in 8, 4:
            total = builder.fadd(
                total, _shuffle(builder, total, total, [lane ^ gap for lane in range(LANES)])
            )
        return cgutils.pack_array(builder, [total])

    return Row(LANES)(x, rows), emit


@intrinsic
def keep_first(typing: Any, numbers: Any, count: Any) -> Any:
    """A quad with all but its first `count` numbers set to zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(_INT, LANES)
        limit = builder.insert_element(integers(None), args[1], _INT(0))
        kept = builder.icmp_signed(
            "<", integers([0, 1, 2, 3] * 4), _shuffle(builder, limit, limit, [0] * LANES)
        )
        return cgutils.pack_array(builder, [builder.select(kept, *_vectors(builder, args[0]), _VECTOR(None))])

    return numbers(numbers, types.int32), emit


@intrinsic
def weighted_sum(typing: Any, numbers: Any, rows: Any) -> Any:
    """The sum of four rows, each times its number in a quad."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector,) = _vectors(builder, args[0])
        shares = [_shuffle(builder, vector, vector, _quarters(n, n, n, n)) for n in range(4)]
        strips = zip(*(_vectors(builder, row) for row in cgutils.unpack_tuple(builder, args[1])), strict=True)
        return cgutils.pack_array(builder, [_sum_of_products(builder, shares, strip) for strip in strips])

    return rows.dtype(numbers, rows), emit


@intrinsic
def fetch_and_increment(typing: Any, counter: Any) -> Any:
    """`counter[0]`, which is raised by one in the same atomic step. Numba cannot type it in a loop's test."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit


@inlined
def gather(array: Any, positions: Any) -> Any:
    """Four elements, as a tuple."""
    return at(array, positions[0]), at(array, positions[1]), at(array, positions[2]), at(array, positions[3])


@inlined
def quad_at(array: Any, positions: Any) -> Any:
    """Four elements, as a quad (see `simd.quad`)."""
    a, b, c, d = gather(array, positions)
    return quad(np.float32(a), np.float32(b), np.float32(c), np.float32(d))


@inlined
def rows_at(matrix: Matrix, positions: Any, width: int, zero: Any) -> Any:
    """Four rows, as a tuple."""
    i, j, k, m = positions
    return (
        load(matrix, i * width, zero),
        load(matrix, j * width, zero),
        load(matrix, k * width, zero),
        load(matrix, m * width, zero),
    )
