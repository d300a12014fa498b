"""A row of factors as a Numba value that lives in vector registers. All LLVM intrinsics are here.

Left to the auto-vectoriser, loops over NumPy rows go through memory at every step. A `Row` is instead a
few 16-float LLVM vectors, which LLVM lowers to whatever the processor has: AVX-512, AVX2, SSE or NEON.
Rows take `+`, `-`, `*` and `/` with each other and with float32. Nothing here checks bounds.
"""

import hashlib
import operator
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
"""Floats in a vector, and in a cache line. The width of a row is a multiple of this."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_FAST = ("reassoc", "contract", "nsz")
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_VERSION = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]

inner: Callable[[Callable[..., Any]], Any] = njit(no_cpython_wrapper=True, **_OPTIONS)
"""Marks a function that only kernels call."""


def compiled(signature: str, width: int) -> Callable[[Callable[..., None]], Any]:
    """Compile a kernel for rows of `width` floats, or load it from Numba's cache."""

    def decorate(kernel: Callable[..., None]) -> Any:
        # Numba names cache files after the function, and would not notice a change to this file.
        kernel.__qualname__ = f"{kernel.__name__}_{width}_{_VERSION}"
        try:
            return njit(signature, cache=True, **_OPTIONS)(kernel)
        except (RuntimeError, OSError):  # Neither the package nor the user's cache folder is writable.
            return njit(signature, **_OPTIONS)(kernel)

    return decorate


class Row(types.Type):
    def __init__(self, width: int) -> None:
        self.vectors = width // LANES
        super().__init__(f"Row{width}")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.ArrayType(_VECTOR, row.vectors))


def _vectors(builder: Any, value: Any, count: int) -> list[Any]:
    """The vectors of a row, or a float repeated to fill as many."""
    if value.type != _FLOAT:
        return list(cgutils.unpack_tuple(builder, value))
    first = builder.insert_element(_VECTOR(None), value, _INT(0))
    return [builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))] * count


def _addresses(context: Any, builder: Any, signature: Any, args: Any, count: int) -> list[Any]:
    """Where `count` vectors lie, from the flat position `args[1]` of the array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    start = builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())
    return [builder.gep(start, [_INT(n)]) for n in range(count)]


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **flags)


def _define(operation: Any, instruction: str) -> None:
    def result(x: Any, y: Any) -> Any:
        rows = {x, y} - {types.float32}
        return rows.pop() if len(rows) == 1 and all(isinstance(row, Row) for row in rows) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(_vectors(builder, arg, signature.return_type.vectors) for arg in args), strict=True)
        return cgutils.pack_array(builder, [getattr(builder, instruction)(*xy, flags=_FAST) for xy in pairs])

    type_callable(operation)(lambda context: result)
    for operands in (Row, Row), (types.float32, Row), (Row, types.float32):
        lower_builtin(operation, *operands)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic(prefer_literal=True)
def zeros(typing: Any, width: Any) -> Any:
    row = Row(width.literal_value)
    return row(width), lambda context, *_: context.get_value_type(row)(None)


@intrinsic
def load(typing: Any, array: Any, position: Any, row: Any) -> Any:
    """A row as wide as `row`, from `array.flat[position]` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args, row.vectors)
        return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])

    return row(array, types.int64, row), emit


@intrinsic
def store(typing: Any, array: Any, position: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for n, address in enumerate(_addresses(context, builder, signature, args, row.vectors)):
            builder.store(builder.extract_value(args[2], n), address, align=4)

    return types.void(array, types.int64, row), emit


@intrinsic
def prefetch(typing: Any, array: Any, position: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for address in _addresses(context, builder, signature, args, row.vectors):
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.int64, row), emit


@intrinsic
def dot(typing: Any, x: Any, y: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(_vectors(builder, arg, x.vectors) for arg in args), strict=True)
        products = [builder.fmul(*xy, flags=_FAST) for xy in pairs]
        total = reduce(lambda a, b: builder.fadd(a, b, flags=_FAST), products)
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), total, fastmath=_FAST)

    return types.float32(x, y), emit


@intrinsic
def at(typing: Any, array: Any, position: Any) -> Any:
    """`array.flat[position]`, without the test for a negative position."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]))

    return array.dtype(array, types.int64), emit


@intrinsic
def take_ticket(typing: Any, counter: Any) -> Any:
    """`counter[0]`, which is raised by one in the same atomic step."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit
