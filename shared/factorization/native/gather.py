"""What kernels read at four places at once. Nothing here checks bounds."""

from typing import Any

import numpy as np

from shared.factorization.native.jit import Matrix, inlined
from shared.factorization.native.simd import at, load, quad


@inlined
def pick(array: Any, places: Any) -> Any:
    return at(array, places[0]), at(array, places[1]), at(array, places[2]), at(array, places[3])


@inlined
def quad_at(array: Any, places: Any) -> Any:
    a, b, c, d = pick(array, places)
    return quad(np.float32(a), np.float32(b), np.float32(c), np.float32(d))


@inlined
def rows_at(matrix: Matrix, places: Any, width: int, zero: Any) -> Any:
    i, j, k, m = places
    return (
        load(matrix, i * width, zero),
        load(matrix, j * width, zero),
        load(matrix, k * width, zero),
        load(matrix, m * width, zero),
    )
