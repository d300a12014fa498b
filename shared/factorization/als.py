"""One-class alternating least squares (Hu, Koren and Volinsky, ICDM 2008) over blocks of columns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from shared.arrays import Factors, Floats
from shared.errors import InputError
from shared.factorization.blocks import Block, Solution, broadcast_setting, check_job
from shared.factorization.eigenbasis import CellIndex, FactorGroup, balance
from shared.factorization.native import als_kernels
from shared.factorization.native.threads import aligned, kernel_threads, width_for
from shared.progress import Progress, silent

RELAXATION = 1.4
"""Over-relaxation: a row moves this many times as far as is best for it. Below 2, the loss still falls."""
START_RANGE = 0.17
"""Column factors start evenly spread between this and its negative."""


def fit(
    blocks: Sequence[Block],
    *,
    factors: int,
    regularization: float | Floats,
    iterations: int,
    prior: Floats | None = None,
    start: Solution | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
) -> Solution:
    """Minimise the blocks' terms plus `sum_u regularization_u |p_u - prior_u|^2`.

    `regularization` is one number, or one for each row. `start` replaces the random start. The same input
    and seed give the same bits at any number of threads.
    """
    threads = check_job(blocks, factors, iterations, threads)
    height, widths = blocks[0].cells.shape[0], [block.cells.shape[1] for block in blocks]
    ridges = broadcast_setting(regularization, height, "regularization")
    if prior is not None:
        _check_factors("prior", [prior], [height], factors)
    if start is not None:
        _check_factors("start", [start.rows, *start.columns], [height, *widths], factors)

    # The first block stays even without weight, so that every row is in some block.
    used = [n for n, block in enumerate(blocks) if n == 0 or block.weights.any()]
    columns = _column_groups([blocks[n] for n in used], factors)
    row_groups = _row_groups([blocks[n] for n in used], factors, ridges, prior)
    # A group of rows and a block of columns are partners if those rows take part in that block.
    meets = np.array([[blocks[n].cells.rows[group.positions[0]] for n in used] for group in row_groups], bool)
    meets = meets.reshape(len(row_groups), len(used))
    halves = [(group, list(compress(columns, meets[g]))) for g, group in enumerate(row_groups)]
    halves += [(group, list(compress(row_groups, meets[:, c]))) for c, group in enumerate(columns)]

    fixed = aligned(max(height, sum(widths), 1), width_for(factors))
    with kernel_threads(threads, (2 * als_kernels.BATCH, fixed.shape[1])) as run:
        rng = np.random.default_rng(seed)
        for n, group in zip(used, columns, strict=True):
            if start is None:
                noise = np.frombuffer(rng.bytes(widths[n] * factors), np.int8).reshape(-1, factors)
                group.start_from(noise, group.targets * np.float32(START_RANGE / 128))
            else:
                group.start_from(start.columns[n], group.targets)
        if start is not None:
            for group in row_groups:
                group.start_from(start.rows[group.positions], group.targets)

        for iteration in range(iterations):
            if iteration % 2:
                balance(row_groups, columns)
            relaxation = RELAXATION if 0 < iteration < iterations - 1 else 1.0
            for group, partners in halves:
                group.solve(partners, fixed, relaxation, run)
            progress("factorizing", (iteration + 1) / iterations)

        rows = np.empty((height, factors), np.float32)
        for group in row_groups:
            rows[group.positions] = group.finish(run)
        found = {
            n: _unscaled(group.finish(run), group.targets) for n, group in zip(used, columns, strict=True)
        }
    return Solution(
        rows, tuple(found.get(n, np.zeros((w, factors), np.float32)) for n, w in enumerate(widths))
    )


def _column_groups(blocks: Sequence[Block], factors: int) -> list[FactorGroup]:
    """Make one group of each block's columns.

    Weights are folded into the unknowns: `w (x - p . q)^2` is `(sqrt(w) x - p . sqrt(w) q)^2`. So a group
    holds `sqrt(w) q`, whose cells should score `sqrt(w)`, under the ridge divided by `w`.
    """
    groups, first = [], 0
    for block in blocks:
        cells = CellIndex.of([block.cells.by_column], [block.alpha], np.empty(0, np.float32))
        ridges = (block.ridges / np.maximum(block.weights, 1e-20)).astype(np.float32)
        groups.append(
            FactorGroup(cells, first + np.arange(len(ridges)), factors, ridges, np.sqrt(block.weights))
        )
        first += len(ridges)
    return groups


def _row_groups(
    blocks: Sequence[Block], factors: int, ridges: Factors, prior: Floats | None
) -> list[FactorGroup]:
    """Group the rows that take part in the same blocks."""
    targets = np.sqrt(np.concatenate([block.weights for block in blocks]))
    cells = CellIndex.of([block.cells.by_row for block in blocks], [block.alpha for block in blocks], targets)
    kinds = np.sum([block.cells.rows * 2**n for n, block in enumerate(blocks)], axis=0)
    groups = []
    for kind in np.flatnonzero(np.bincount(kinds)):
        rows = np.flatnonzero(kinds == kind)
        own, ones = replace(cells, bounds=cells.bounds[rows]), np.ones(len(rows), np.float32)
        groups.append(
            FactorGroup(own, rows, factors, ridges[rows], ones, None if prior is None else prior[rows])
        )
    return groups


def _unscaled(values: Factors, targets: Factors) -> Factors:
    values /= np.where(targets > 0, targets, 1)[:, None]
    return np.ascontiguousarray(values)


def _check_factors(name: str, matrices: Sequence[Floats], heights: Sequence[int], factors: int) -> None:
    shapes = [(height, factors) for height in heights]
    if [np.shape(matrix) for matrix in matrices] != shapes or not all(np.isfinite(m).all() for m in matrices):
        raise InputError(f"`{name}` must hold finite numbers, in the shapes {shapes}.")
