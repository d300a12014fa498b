"""The one vector instruction sequence of the screen, in portable LLVM IR.

It multiplies 16-bit integers and adds neighbouring products, which LLVM turns into `vpdpwssd` or
`pmaddwd` on x86, and into plain widening arithmetic elsewhere.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

_FEATURES = (
    config.CPU_FEATURES if config.CPU_FEATURES is not None else binding.get_host_cpu_features().flatten()
)
_LANES = 16 if "+avx512bw" in _FEATURES else 8
BLOCK = 32
"""Items that are screened at once."""

_intrinsic: Callable[[Any], Any] = intrinsic
_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)


@_intrinsic
def mark_reaching(
    context: Any, codes: Any, block: Any, queries: Any, floors: Any, marks: Any, products: Any, rows: Any
) -> Any:
    """For each r < rows, set bit i of `marks[r]` if item i of the block has `code . queries[r] >= floors[r]`.

    `codes` is int8 (blocks, pairs, BLOCK, 2), `queries` int16 (rows, 2 * pairs), `floors` int32 and
    `marks` uint32. The dot products go to `products`, int32 (rows, BLOCK). `rows` is a constant, so that
    all sums stay in registers. Returns the marks or-ed.
    """
    if not isinstance(rows, types.IntegerLiteral):
        return None
    count = rows.literal_value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        codes, queries, floors, marks, products = (
            context.make_array(signature.args[at])(context, builder, values[at]) for at in (0, 2, 3, 4, 5)
        )
        pairs = builder.extract_value(codes.shape, 1)
        number, sums_type = pairs.type, ir.VectorType(_I32, _LANES)
        parts = range(BLOCK // _LANES)

        def address(array: Any, kind: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])

        def load(array: Any, kind: Any, index: Any) -> Any:
            return builder.load(address(array, kind, index), align=1)

        sums = [[cgutils.alloca_once_value(builder, sums_type(None)) for _ in parts] for _ in range(count)]
        with cgutils.for_range(builder, pairs) as loop:
            first = builder.mul(builder.add(builder.mul(values[1], pairs), loop.index), number(len(parts)))
            items = [
                load(codes, ir.VectorType(_I8, 2 * _LANES), builder.add(first, number(part)))
                for part in parts
            ]
            for row in range(count):
                pair = load(queries, _I32, builder.add(builder.mul(pairs, number(row)), loop.index))
                query = builder.bitcast(_spread(builder, pair), ir.VectorType(_I16, 2 * _LANES))
                for total, item in zip(sums[row], items, strict=True):
                    builder.store(
                        builder.add(builder.load(total), _pair_products(builder, item, query)), total
                    )

        any_mark = _I32(0)
        for row in range(count):
            floor, mark = _spread(builder, load(floors, _I32, number(row))), _I32(0)
            for part in parts:
                total, place = builder.load(sums[row][part]), number(row * len(parts) + part)
                builder.store(total, address(products, sums_type, place), align=1)
                reached = builder.icmp_signed(">=", total, floor)
                bits = builder.zext(builder.bitcast(reached, ir.IntType(_LANES)), _I32)
                mark = builder.or_(mark, builder.shl(bits, _I32(part * _LANES)))
            builder.store(mark, builder.gep(marks.data, [number(row)]))
            any_mark = builder.or_(any_mark, mark)
        return any_mark

    return types.uint32(codes, types.intp, queries, floors, marks, products, rows), generate


@_intrinsic
def lowest_bit(context: Any, mark: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


def _spread(builder: Any, value: Any) -> Any:
    kind = ir.VectorType(_I32, _LANES)
    vector = builder.insert_element(kind(None), value, _I32(0))
    return builder.shuffle_vector(vector, vector, kind(None))


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """Lane i is `left[2i] * right[2i] + left[2i + 1] * right[2i + 1]`."""
    wide = ir.VectorType(_I32, 2 * _LANES)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    even, odd = (ir.VectorType(_I32, _LANES)(list(range(start, 2 * _LANES, 2))) for start in (0, 1))
    return builder.add(
        builder.shuffle_vector(products, products, even), builder.shuffle_vector(products, products, odd)
    )
