"""The inner loops of ALS. They trust their arguments, which `FactorGroup` builds from checked input.

Each thread calls a kernel with its own `work` rows, and takes parts of the rows, between two `cuts`, until
none is left. Matrices of factors have three spare rows at the end, and `indices` has `SPARE` spare entries.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from shared.factorization.native.jit import (
    HAS_AVX512,
    Indices,
    Matrix,
    Number,
    Offsets,
    Vector,
    compiled,
    inlined,
)
from shared.factorization.native.simd import (
    at,
    dot,
    dots,
    fetch_and_increment,
    gather,
    keep_first,
    load,
    prefetch,
    quad_at,
    rows_at,
    store,
    weighted_sum,
    zeros,
)
from shared.factorization.native.threads import LANES

BATCH = 32
"""Rows that are rotated, solved and added to the Gram matrix while they are in the first cache."""
PREFETCH_DISTANCE = 48
"""How many cells ahead a fixed row is fetched."""
SPARE = PREFETCH_DISTANCE + 8

_ZERO, _QUARTER, _ONE, _TINY = (np.float32(number) for number in (0, 0.25, 1, 1e-30))
_RESIDUAL, _IMAGE, _CURVATURE = range(3)


@cache
def rotation_kernel(width: int) -> Callable[..., None]:
    """Compile the change of basis for rows of this width."""
    strip = _strip(width)

    def rotate(
        next_part: Offsets,
        cuts: Offsets,
        work: Matrix,
        values: Matrix,
        change: Matrix,
        out: Matrix,
        positions: Offsets,
    ) -> None:
        """`out[positions] = values @ change`."""
        zero = zeros(width)
        while True:
            part = fetch_and_increment(next_part)
            if part >= len(cuts) - 1:
                break
            for first in range(cuts[part], cuts[part + 1], BATCH):
                rows = min(BATCH, cuts[part + 1] - first)
                _rotate(values, first, rows, change, work, 0, width, strip, zeros(strip))
                for row in range(rows):
                    store(out, at(positions, first + row) * width, load(work, row * width, zero))

    return compiled(rotate, width)


@cache
def solve_kernel(width: int) -> Callable[..., None]:
    """Compile half an iteration of ALS for rows of this width."""
    strip = _strip(width)

    def solve(
        next_part: Offsets,
        cuts: Offsets,
        work: Matrix,
        values: Matrix,
        change: Matrix,
        prior: Matrix,
        basis: Matrix,
        ridges: Vector,
        targets: Vector,
        bounds: Offsets,
        indices: Indices,
        alphas: Vector,
        fixed: Matrix,
        fixed_targets: Vector,
        eigenvalues: Vector,
        relaxation: Number,
        grams: Matrix,
    ) -> None:
        """Two steps of preconditioned conjugate gradients for each row `x`, from `values @ change`, on

            (D + sum_j (alpha - 1) y_j y_j') x = ridge (prior @ basis) + sum_j alpha target_j y_j,

        where `y_j` are the fixed rows of its cells, and the preconditioner `D` is the diagonal matrix of
        `eigenvalues + ridge`. Each part leaves the lower triangle of its rows' Gram matrix in `grams`.
        """
        zero = zeros(width)
        cells = bounds, indices, alphas, fixed, fixed_targets
        while True:
            part = fetch_and_increment(next_part)
            if part >= len(cuts) - 1:
                break
            for first in range(cuts[part], cuts[part + 1], BATCH):
                rows = min(BATCH, cuts[part + 1] - first)
                _rotate(values, first, rows, change, work, 0, width, strip, zeros(strip))
                if len(prior):
                    _rotate(prior, first, rows, basis, work, BATCH, width, strip, zeros(strip))
                for row in range(rows):
                    u = first + row
                    diagonal = load(eigenvalues, 0, zero) + at(ridges, u)
                    inverse = _ONE / diagonal
                    pull = at(ridges, u) * load(work, (BATCH + row) * width, zero) if len(prior) else zero
                    if at(targets, u) == 0:
                        store(values, u * width, pull * inverse)
                        continue

                    x = load(work, row * width, zero)
                    residual = (
                        pull - diagonal * x - _sweep(_RESIDUAL, x, u, cells, at(targets, u), width, zero)[0]
                    )
                    direction = residual * inverse
                    norm = dot(residual, direction)
                    image = residual + _sweep(_IMAGE, direction, u, cells, _ZERO, width, zero)[0]
                    step = _ratio(norm, dot(direction, image))
                    x, residual = x + (relaxation * step) * direction, residual - step * image

                    previous, norm = norm, dot(residual, residual * inverse)
                    direction = residual * inverse + _ratio(norm, previous) * direction
                    curvature = _sweep(_CURVATURE, direction, u, cells, _ZERO, width, zero)[1]
                    step = _ratio(norm, curvature + dot(direction, diagonal * direction))
                    store(values, u * width, x + (relaxation * step) * direction)
                _add_gram(values, first, rows, grams, part * width, width, strip, zeros(strip))

    return compiled(solve, width)


@inlined
def _ratio(top: Any, bottom: Any) -> Any:
    return top / bottom if bottom > _TINY else _ZERO


@inlined
def _sweep(stage: int, x: Any, u: int, cells: Any, target: Any, width: int, zero: Any) -> Any:
    """One pass over row `u`'s cells, four at a time: `sum_j w_j y_j` and `sum_j w_j (y_j . x)`.

    `w_j` is `(alpha - 1) (y_j . x)`, less `alpha target_j` for the residual. `target_j` is the fixed row's
    target if those have any, and otherwise `target`. A stage computes only the sum that it needs.
    """
    bounds, indices, alphas, fixed, fixed_targets = cells
    total, squares = zero, zeros(LANES)
    for block in range(len(alphas)):
        alpha, position = at(alphas, block), 2 * (u * len(alphas) + block)
        begin, end = at(bounds, position), at(bounds, position + 1)
        # The later stages find their own rows in the cache, so each fetches half of those that come next.
        lead = min(end - begin + PREFETCH_DISTANCE, len(indices) - end - 8) + 2 * (stage - 1)
        for cell in range(begin, end, 4):
            positions = gather(indices, (cell, cell + 1, cell + 2, cell + 3))
            rows = rows_at(fixed, positions, width, zero)
            scores = dots(x, rows)
            weights = (alpha - _ONE) * scores
            if stage == _RESIDUAL:
                for n in range(4):
                    prefetch(fixed, at(indices, cell + PREFETCH_DISTANCE + n) * width, zero, 1)
                if len(fixed_targets):
                    weights = weights - alpha * quad_at(fixed_targets, positions)
                else:
                    weights = weights - alpha * target
            else:
                for n in range(2):
                    prefetch(fixed, at(indices, cell + lead + n) * width, zero, 2)
            weights = keep_first(weights, end - cell)
            if stage == _CURVATURE:
                squares = squares + weights * scores
            else:
                total = total + weighted_sum(weights, rows)
    return total, dot(squares, zeros(LANES) + _QUARTER)


def _strip(width: int) -> int:
    """How many columns of a product are worked out at once; four rows of them must fit in registers."""
    widest = 3 * LANES if HAS_AVX512 else LANES
    return max(strip for strip in range(LANES, widest + 1, LANES) if width % strip == 0)


@inlined
def _product(
    left: Matrix,
    start: int,
    down: int,
    across: int,
    depth: int,
    right: Matrix,
    corner: int,
    width: int,
    zero: Any,
) -> Any:
    """Four rows of a strip of `left @ right`. `down` and `across` are the strides of `left`."""
    a = b = c = d = zero
    for k in range(depth):
        strip, p = load(right, corner + k * width, zero), start + k * across
        a, b = a + at(left, p) * strip, b + at(left, p + down) * strip
        c, d = c + at(left, p + 2 * down) * strip, d + at(left, p + 3 * down) * strip
    return a, b, c, d


@inlined
def _rotate(
    values: Matrix,
    first: int,
    rows: int,
    change: Matrix,
    out: Matrix,
    to: int,
    width: int,
    strip: int,
    zero: Any,
) -> None:
    """`out[to:][:rows] = values[first:][:rows] @ change`, with `rows` rounded up to four."""
    for row in range(0, rows, 4):
        for column in range(0, width, strip):
            block = _product(values, (first + row) * width, width, 1, width, change, column, width, zero)
            for n in range(4):
                prefetch(values, (first + row + n + BATCH) * width + column, zero, 2)
                store(out, (to + row + n) * width + column, block[n])


@inlined
def _add_gram(
    values: Matrix, first: int, rows: int, out: Matrix, to: int, width: int, strip: int, zero: Any
) -> None:
    """`out[to:][:width] += batch.T @ batch`, in the strips that reach the lower triangle."""
    start = first * width
    for row in range(0, width, 4):
        for column in range(0, row + 4, strip):
            block = _product(values, start + row, 1, width, rows, values, start + column, width, zero)
            for n in range(4):
                position = (to + row + n) * width + column
                store(out, position, load(out, position, zero) + block[n])
