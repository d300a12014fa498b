"""Paquet and Koenigstein's "One-class collaborative filtering with random graphs" (WWW 2013).

Each customer is taken to have considered some items and liked only those that they bought, with

    P(like) = sigmoid(u . v + b_item + b_customer).

Which others they considered is hidden, so every sweep draws that graph afresh. Each factor has a Gaussian
posterior: mean field, under the Jaakkola-Jordan bound on the sigmoid.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.sparse import csr_array, hstack

from shared.arrays import Factors, Floats
from shared.factorization.blocks import Block
from shared.factorization.compiling import Indices, Matrix, Number, Offsets, Vector, compiled
from shared.factorization.crew import Crew, aligned, crew, cut, width_for
from shared.factorization.lanes import at, dot, load, prefetch, store, take_ticket, zeros
from shared.factorization.odds import calibration, hold_back
from shared.progress import Progress
from shared.recipe.options import EXTRA_COLUMNS

SWEEPS = 5
"""Graphs drawn in one iteration."""
FLATTEN = 0.5
"""An item is considered in proportion to its number of buyers to this power."""
PRECISION = 0.4
"""Of each factor's prior, up to 32 factors; beyond, it grows so that a score's prior variance stays put.

Inferred from a few purchases a customer, it would shrink every factor to zero.
"""
HYPERPRIOR = 0.01
"""The shape and rate of the Gamma prior on the precision of the biases."""

_HALF, _TINY = np.float32(0.5), np.float32(1e-20)


def fit_bayes(
    blocks: Sequence[Block], factors: int, iterations: int, seed: int, threads: int, progress: Progress
) -> tuple[Factors, Factors]:
    """Customers as `[u, 1, b_customer]` and the first block's columns as `[v, b_item, 1]`."""
    rng = np.random.default_rng(seed)
    blocks = [block for n, block in enumerate(blocks) if n == 0 or block.weights.any()]
    liked = [block.cells.by_row for block in blocks]
    chances = [_chances(matrix) for matrix in liked]
    weights = np.concatenate([block.weights for block in blocks])
    customers = _Side(liked[0].shape[0], factors, bias=factors + 1, rng=rng)
    columns = _Side(len(weights), factors, bias=factors, rng=rng)

    def scorers() -> tuple[Factors, Factors]:
        items = columns.means[: len(chances[0]), : factors + EXTRA_COLUMNS].copy()
        # Odds are learnt against items drawn by popularity. Bayes' rule restates them against a uniform draw.
        items[:, factors] += np.log(chances[0] * len(items))
        return customers.means[:, : factors + EXTRA_COLUMNS].copy(), items

    sweeps, held = SWEEPS * iterations, hold_back(liked[0], rng)
    liked[0] = liked[0] > held
    with crew(threads, (0, 0)) as run:
        for sweep in range(sweeps):
            if sweep == sweeps * 4 // 5:  # The scale of scores has settled; the held purchases can now teach.
                slope, shift = calibration(*scorers(), held, rng)
                liked[0] = blocks[0].cells.by_row
            graph = hstack(
                [_draw_graph(*pair, rng) for pair in zip(liked, chances, strict=True)], format="csr"
            )
            graph.data *= weights[graph.indices]
            # Whole steps at first; then shorter ones, which average over the graphs.
            step = 1 / (1 + max(0, sweep - sweeps // 2) / 5)
            customers.update(graph, columns, step, run)
            columns.update(graph.T.tocsr(), customers, step, run)
            progress("factorizing", (sweep + 1) / sweeps)

    rows, items = scorers()
    rows[:, customers.free[: rows.shape[1]] > 0] *= slope
    items[:, factors] = slope * items[:, factors] + shift
    return rows, items


def _chances(liked: csr_array) -> Floats:
    """How likely each column is to be considered. One more buyer each keeps an unsold item possible."""
    flattened = (np.bincount(liked.indices, minlength=liked.shape[1]) + 1.0) ** FLATTEN
    chances: Floats = flattened / flattened.sum()
    return chances


def _draw_graph(liked: csr_array, chances: Floats, rng: np.random.Generator) -> csr_array:
    """1 for each cell, and -1 for as many draws in each row. A draw that hits a cell is dropped."""
    if not liked.nnz:
        return csr_array(liked.shape, dtype=np.float32)
    drawn = np.repeat(np.arange(len(chances), dtype=np.int32), rng.multinomial(liked.nnz, chances))
    rng.shuffle(drawn)
    # Going through the other format sorts each row in linear time.
    considered = csr_array((liked.data, drawn, liked.indptr), shape=liked.shape).tocsc().tocsr()
    considered.sum_duplicates()
    return csr_array(liked.astype(np.int8) - (considered > liked), dtype=np.float32)


class _Side:
    """The posterior of all customers, or of all columns. The other side's bias meets a constant 1 here."""

    def __init__(self, count: int, factors: int, *, bias: int, rng: np.random.Generator) -> None:
        width = width_for(factors + EXTRA_COLUMNS)
        self.bias = bias
        self.free = np.zeros(width, np.float32)
        self.free[:factors] = self.free[bias] = 1
        self.precisions = np.full(width, PRECISION * max(1, factors / 32) ** 0.5, np.float32)
        self.means, self.variances = aligned(count, width), aligned(count, width)
        self.means[:, :factors] = 0.1 * rng.standard_normal((count, factors), np.float32)
        self.means[:, 2 * factors + 1 - bias] = 1
        self.variances[:] = 0.01 * self.free

    def update(self, graph: csr_array, other: "_Side", step: float, run: Crew) -> None:
        counts = np.diff(graph.indptr)
        run(
            _updater(len(self.free)),
            cut(counts),
            *(self.means, self.variances, self.precisions, self.free, other.means, other.variances),
            *(graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False), graph.data),
            *(np.empty_like(graph.data), step),
        )
        # A row without edges is its prior, and says nothing about that prior.
        squares = (self.means[:, self.bias] ** 2 + self.variances[:, self.bias])[counts > 0]
        self.precisions[self.bias] = (HYPERPRIOR + len(squares) / 2) / (HYPERPRIOR + squares.sum() / 2)


@cache
def _updater(width: int) -> Callable[..., None]:
    def update(
        tickets: Offsets,
        cuts: Offsets,
        work: Matrix,
        means: Matrix,
        variances: Matrix,
        precisions: Vector,
        free: Vector,
        other_means: Matrix,
        other_variances: Matrix,
        indptr: Offsets,
        indices: Indices,
        labels: Vector,
        curvatures: Vector,
        step: Number,
    ) -> None:
        """Move each row's posterior `step` of the way to its optimum on this graph.

        An edge with the score `a` adds `label a / 2 - curvature a^2 / 2` to the bound, where `curvature` is
        `|label| tanh(xi / 2) / (2 xi)` and `xi^2 = E[a^2]`. The mean takes conjugate-gradient steps on that.
        """
        zero = zeros(width)
        mask = load(free, 0, zero)
        while True:
            part = take_ticket(tickets)
            if part >= len(cuts) - 1:
                break
            for u in range(cuts[part], cuts[part + 1]):
                x, spread = load(means, u * width, zero), load(variances, u * width, zero)
                diagonal, squares, residual = load(precisions, 0, zero), zero, zero
                for edge in range(at(indptr, u), at(indptr, u + 1)):
                    ahead = at(indices, min(edge + 8, len(indices) - 1)) * width
                    prefetch(other_means, ahead, zero, 1)
                    prefetch(other_variances, ahead, zero, 1)
                    y = load(other_means, at(indices, edge) * width, zero)
                    blur = load(other_variances, at(indices, edge) * width, zero)
                    score = dot(x, y)
                    xi = np.sqrt(score * score + dot(x * x + spread, blur) + dot(spread, y * y)) + _TINY
                    curvature = abs(at(labels, edge)) * _HALF * np.tanh(_HALF * xi) / xi
                    curvatures[edge] = curvature
                    diagonal, squares = diagonal + curvature * blur, squares + curvature * (y * y)
                    residual = residual + (_HALF * at(labels, edge) - curvature * score) * y

                best_spread = mask / (diagonal + squares)
                residual = residual - diagonal * x
                direction = residual * best_spread
                norm = dot(residual, direction)
                for _ in range(2):
                    if norm < _TINY:
                        break
                    image = diagonal * direction
                    for edge in range(at(indptr, u), at(indptr, u + 1)):
                        y = load(other_means, at(indices, edge) * width, zero)
                        image = image + (at(curvatures, edge) * dot(direction, y)) * y
                    length = norm / dot(direction, image)
                    x, residual = x + (step * length) * direction, residual - length * image
                    previous, norm = norm, dot(residual, residual * best_spread)
                    direction = residual * best_spread + (norm / previous) * direction
                store(means, u * width, x)
                store(variances, u * width, spread + step * (best_spread - spread))

    return compiled(update, width)
