"""The compiled inner loops of ALS. They trust their arguments: `Cells` and `fit` have checked them."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba.core import codegen, config

from shared.factorization.lanes import (
    LANES,
    at,
    compiled,
    dot,
    inner,
    load,
    prefetch,
    store,
    take_ticket,
    zeros,
)

Kernel = Callable[..., None]

BATCH = 64
"""Rows that are turned, solved and added to the Gram matrix together, while they are in the first cache."""
AHEAD = 16
"""How many cells ahead a fixed row is fetched from memory."""

MATRIX, FLOATS, INT32S, INT64S = "float32[:, ::1]", "float32[::1]", "int32[::1]", "int64[::1]"


def _tile(width: int) -> int:
    """The widest strip of a product whose four rows fit in the processor's vector registers."""
    features = config.CPU_FEATURES if config.CPU_FEATURES is not None else codegen.get_host_cpu_features()
    widest = 5 * LANES if "+avx512f" in features else LANES
    return max(tile for tile in range(LANES, widest + 1, LANES) if width % tile == 0)


@inner
def _multiply(zero, tile, width, left, start, down, across, rows, depth, right, right_row, out, out_row, add):
    for first in range(0, rows, 4):
        r1, r2, r3 = min(first + 1, rows - 1), min(first + 2, rows - 1), min(first + 3, rows - 1)
        for column in range(0, width, tile):
            a = b = c = d = zero
            to = out_row * width + column
            if add:
                a, b = load(out, to + first * width, zero), load(out, to + r1 * width, zero)
                c, d = load(out, to + r2 * width, zero), load(out, to + r3 * width, zero)
            for k in range(depth):
                strip = load(right, (right_row + k) * width + column, zero)
                a = a + at(left, start + first * down + k * across) * strip
                b = b + at(left, start + r1 * down + k * across) * strip
                c = c + at(left, start + r2 * down + k * across) * strip
                d = d + at(left, start + r3 * down + k * across) * strip
            store(out, to + first * width, a)
            store(out, to + r1 * width, b)
            store(out, to + r2 * width, c)
            store(out, to + r3 * width, d)


@cache
def turner(width: int) -> Kernel:
    tile = _tile(width)

    @compiled(f"void({INT64S}, {MATRIX}, {INT64S}, {MATRIX}, {MATRIX}, {MATRIX}, {INT64S})", width)
    def turn(tickets, work, cuts, values, change, out, places):
        strip, zero, add = zeros(tile), zeros(width), len(cuts) < 0
        while True:
            part = take_ticket(tickets)
            if part >= len(cuts) - 1:
                break
            for first in range(cuts[part], cuts[part + 1], BATCH):
                rows = min(BATCH, cuts[part + 1] - first)
                o, w = np.int64(0), np.int64(width)
                _multiply(
                    strip,
                    np.int64(tile),
                    w,
                    values,
                    first * width,
                    w,
                    o + 1,
                    rows,
                    w,
                    change,
                    o,
                    work,
                    o,
                    add,
                )
                for row in range(rows):
                    store(out, at(places, first + row) * width, load(work, row * width, zero))

    return turn


@cache
def solver(width: int) -> Kernel:
    tile = _tile(width)

    @compiled(
        f"void({INT64S}, {MATRIX}, {INT64S}, {MATRIX}, {MATRIX}, {MATRIX}, {MATRIX}, {FLOATS}, {FLOATS}, {INT64S}, {INT32S},"
        f" {MATRIX}, {MATRIX}, {FLOATS}, int64, float32, {MATRIX})",
        width,
    )
    def solve(
        tickets,
        work,
        cuts,
        values,
        change,
        prior,
        basis,
        ridge,
        target,
        indptr,
        indices,
        fixed,
        terms,
        eigenvalues,
        steps,
        relax,
        grams,
    ):
        strip, zero = zeros(tile), zeros(width)
        o, w, t, no = np.int64(0), np.int64(width), np.int64(tile), len(cuts) < 0
        mask, last = -1 if len(terms) > 1 else 0, len(indices) - 1
        while True:
            part = take_ticket(tickets)
            if part >= len(cuts) - 1:
                break
            for first in range(cuts[part], cuts[part + 1], BATCH):
                rows = min(BATCH, cuts[part + 1] - first)
                _multiply(strip, t, w, values, first * width, w, o + 1, rows, w, change, o, work, o, no)
                if len(prior):
                    _multiply(
                        strip, t, w, prior, first * width, w, o + 1, rows, w, basis, o, work, o + BATCH, no
                    )
                for row in range(rows):
                    u = first + row
                    begin, end = at(indptr, u), at(indptr, u + 1)
                    x, dense = load(work, row * width, zero), load(eigenvalues, 0, zero) + at(ridge, u)
                    residual = at(ridge, u) * load(work, (BATCH + row) * width, zero) - dense * x
                    for cell in range(begin, end):
                        prefetch(fixed, at(indices, min(cell + AHEAD, last)) * width, zero)
                        j = at(indices, cell)
                        y = load(fixed, j * width, zero)
                        pull, extra = at(terms, 2 * (j & mask)), at(terms, 2 * (j & mask) + 1)
                        residual = residual + (pull * at(target, u) - extra * dot(y, x)) * y
                    direction = residual / dense
                    norm = dot(residual, direction)
                    move = zero
                    for _ in range(steps):
                        if norm < 1e-20:
                            break
                        image = dense * direction
                        for cell in range(begin, end):
                            j = at(indices, cell)
                            y = load(fixed, j * width, zero)
                            image = image + (at(terms, 2 * (j & mask) + 1) * dot(y, direction)) * y
                        step = norm / dot(direction, image)
                        move, residual = move + step * direction, residual - step * image
                        scaled = residual / dense
                        previous, norm = norm, dot(residual, scaled)
                        direction = scaled + (norm / previous) * direction
                    store(values, u * width, x + relax * move)
                _multiply(
                    strip,
                    t,
                    w,
                    values,
                    first * width,
                    o + 1,
                    w,
                    w,
                    rows,
                    values,
                    first,
                    grams,
                    part * width,
                    first > cuts[part],
                )

    return solve
