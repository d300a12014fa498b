"""One-class alternating least squares (Hu, Koren and Volinsky, ICDM 2008) over blocks of columns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from shared.arrays import Factors, Floats
from shared.errors import InputError
from shared.factorization.blocks import Block, Solution, check_job, one_each
from shared.factorization.eigenbasis import Links, Panel, balance
from shared.factorization.native import als_kernels
from shared.factorization.native.threads import aligned, crew, width_for
from shared.progress import Progress, silent

STRETCH = 1.4
"""Over-relaxation: a row moves this many times as far as is best for it. Below 2, the loss still falls."""
START = 0.17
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
    ridges = one_each(regularization, height, "regularization")
    if prior is not None:
        _check_factors("prior", [prior], [height], factors)
    if start is not None:
        _check_factors("start", [start.rows, *start.columns], [height, *widths], factors)

    # The first block stays even without weight, so that every row has a place in some block.
    used = [n for n, block in enumerate(blocks) if n == 0 or block.weights.any()]
    columns = _column_panels([blocks[n] for n in used], factors)
    groups = _row_panels([blocks[n] for n in used], factors, ridges, prior)
    # A group of rows and a block of columns are partners if those rows take part in that block.
    meets = np.array([[blocks[n].cells.rows[group.places[0]] for n in used] for group in groups], bool)
    meets = meets.reshape(len(groups), len(used))
    halves = [(group, list(compress(columns, meets[g]))) for g, group in enumerate(groups)]
    halves += [(panel, list(compress(groups, meets[:, c]))) for c, panel in enumerate(columns)]

    fixed = aligned(max(height, sum(widths), 1), width_for(factors))
    with crew(threads, (2 * als_kernels.BATCH, fixed.shape[1])) as run:
        rng = np.random.default_rng(seed)
        for n, panel in zip(used, columns, strict=True):
            if start is None:
                noise = np.frombuffer(rng.bytes(widths[n] * factors), np.int8).reshape(-1, factors)
                panel.start_from(noise, panel.targets * np.float32(START / 128))
            else:
                panel.start_from(start.columns[n], panel.targets)
        if start is not None:
            for group in groups:
                group.start_from(start.rows[group.places], group.targets)

        for iteration in range(iterations):
            if iteration % 2:
                balance(groups, columns)
            stretch = STRETCH if 0 < iteration < iterations - 1 else 1.0
            for panel, partners in halves:
                panel.solve(partners, fixed, stretch, run)
            progress("factorizing", (iteration + 1) / iterations)

        rows = np.empty((height, factors), np.float32)
        for group in groups:
            rows[group.places] = group.finish(run)
        found = {
            n: _unscaled(panel.finish(run), panel.targets) for n, panel in zip(used, columns, strict=True)
        }
    return Solution(
        rows, tuple(found.get(n, np.zeros((w, factors), np.float32)) for n, w in enumerate(widths))
    )


def _column_panels(blocks: Sequence[Block], factors: int) -> list[Panel]:
    """One panel for each block.

    Weights are folded into the unknowns: `w (x - p . q)^2` is `(sqrt(w) x - p . sqrt(w) q)^2`. So a panel
    holds `sqrt(w) q`, whose cells should score `sqrt(w)`, under the ridge divided by `w`.
    """
    panels, place = [], 0
    for block in blocks:
        links = Links.of([block.cells.by_column], [block.alpha], np.empty(0, np.float32))
        ridges = (block.ridges / np.maximum(block.weights, 1e-20)).astype(np.float32)
        panels.append(Panel(links, place + np.arange(len(ridges)), factors, ridges, np.sqrt(block.weights)))
        place += len(ridges)
    return panels


def _row_panels(blocks: Sequence[Block], factors: int, ridges: Factors, prior: Floats | None) -> list[Panel]:
    """One panel for each group of rows that take part in the same blocks."""
    targets = np.sqrt(np.concatenate([block.weights for block in blocks]))
    links = Links.of([block.cells.by_row for block in blocks], [block.alpha for block in blocks], targets)
    kinds = np.sum([block.cells.rows * 2**n for n, block in enumerate(blocks)], axis=0)
    panels = []
    for kind in np.flatnonzero(np.bincount(kinds)):
        rows = np.flatnonzero(kinds == kind)
        own, ones = replace(links, bounds=links.bounds[rows]), np.ones(len(rows), np.float32)
        panels.append(Panel(own, rows, factors, ridges[rows], ones, None if prior is None else prior[rows]))
    return panels


def _unscaled(values: Factors, targets: Factors) -> Factors:
    values /= np.where(targets > 0, targets, 1)[:, None]
    return np.ascontiguousarray(values)


def _check_factors(name: str, matrices: Sequence[Floats], heights: Sequence[int], factors: int) -> None:
    shapes = [(height, factors) for height in heights]
    if [np.shape(matrix) for matrix in matrices] != shapes or not all(np.isfinite(m).all() for m in matrices):
        raise InputError(f"`{name}` must hold finite numbers, in the shapes {shapes}.")
