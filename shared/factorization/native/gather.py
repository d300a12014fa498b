"""Reads from four positions at once. Nothing here checks bounds."""

from typing import Any

import numpy as np

from shared.factorization.native.jit import Matrix, inlined
from shared.factorization.native.simd import at, load, quad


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
