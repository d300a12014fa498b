"""Paquet and Koenigstein's "One-class collaborative filtering with random graphs" (WWW 2013).

Each customer is taken to have considered some items and liked only those that they bought, with

    P(like) = sigmoid(u . v + b_item + b_customer).

Which others they considered is hidden, so every sweep draws that graph afresh. Each factor has a Gaussian
posterior: mean field, under the Jaakkola-Jordan bound on the sigmoid.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors
from shared.factorization.blocks import Block
from shared.factorization.calibration import calibration, hold_back
from shared.factorization.native.jit import Indices, Matrix, Number, Offsets, Signs, Vector, compiled, inlined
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
from shared.factorization.native.threads import (
    LANES,
    KernelRunner,
    aligned,
    kernel_threads,
    partition,
    width_for,
)
from shared.factorization.negative_sampling import draw_graphs, draw_probabilities
from shared.factorization.options import EXTRA_COLUMNS
from shared.progress import Progress

SWEEPS = 5
"""Graphs drawn in one iteration."""
PRECISION = 0.4
"""Of each factor's prior, up to 32 factors; beyond, it grows so that a score's prior variance stays put.

Inferred from a few purchases a customer, it would shrink every factor to zero.
"""
HYPERPRIOR = 0.01
"""The shape and rate of the Gamma prior on the precision of the biases."""
PREFETCH_DISTANCE = 16
"""How many edges ahead a row is fetched."""

_HALF, _TINY = np.float32(0.5), np.float32(1e-20)


def fit_bayes(
    blocks: Sequence[Block], factors: int, iterations: int, seed: int, threads: int, progress: Progress
) -> tuple[Factors, Factors]:
    """Return customers as `[u, 1, b_customer]` and the first block's columns as `[v, b_item, 1]`."""
    rng = np.random.default_rng(seed)
    blocks = [block for n, block in enumerate(blocks) if n == 0 or block.weights.any()]
    liked = [block.cells.by_row for block in blocks]
    chances = [draw_probabilities(matrix) for matrix in liked]
    weights = np.concatenate([block.weights for block in blocks])
    customers = _Posterior(np.ones(liked[0].shape[0], np.float32), factors, bias=factors + 1, rng=rng)
    columns = _Posterior(weights, factors, bias=factors, rng=rng)

    def scorers() -> tuple[Factors, Factors]:
        items = columns.means[: len(chances[0]), : factors + EXTRA_COLUMNS].copy()
        # Odds are learnt against items drawn by popularity. Bayes' rule restates them against a uniform draw.
        items[:, factors] += np.log(chances[0] * len(items))
        return customers.means[:, : factors + EXTRA_COLUMNS].copy(), items

    def learn(numbers: range, purchases: csr_array) -> None:
        graphs = draw_graphs([purchases, *liked[1:]], chances, len(numbers), rng, ahead=threads > 1)
        for sweep, (by_customer, by_column) in zip(numbers, graphs, strict=True):
            # Whole steps at first; then shorter ones, which average over the graphs.
            step = 1 / (1 + max(0, sweep - sweeps // 2) / 5)
            customers.update(by_customer, columns, step, run)
            columns.update(by_column, customers, step, run)
            progress("factorizing", (sweep + 1) / sweeps)

    sweeps, held = SWEEPS * iterations, hold_back(liked[0], rng)
    settled = sweeps * 4 // 5
    max_edges = max(liked[0].shape[0], len(weights))
    with kernel_threads(threads, (1, max_edges + LANES)) as run:  # Each thread keeps one row's curvatures.
        learn(range(settled), liked[0] > held)
        # The scale of scores has settled; the held purchases can now teach.
        slope, shift = calibration(*scorers(), held, rng)
        learn(range(settled, sweeps), liked[0])

    rows, items = scorers()
    rows[:, customers.free[: rows.shape[1]] > 0] *= slope
    items[:, factors] = slope * items[:, factors] + shift
    return rows, items


class _Posterior:
    """The posterior of all customers, or of all columns. The other side's bias meets a constant 1 here."""

    def __init__(self, weights: Factors, factors: int, *, bias: int, rng: np.random.Generator) -> None:
        count, width = len(weights), width_for(factors + EXTRA_COLUMNS)
        self.weights, self.bias = weights, bias
        self.free = np.zeros(width, np.float32)
        self.free[:factors] = self.free[bias] = 1
        self.precisions = np.full(width, PRECISION * max(1, factors / 32) ** 0.5, np.float32)
        self.means, self.variances = aligned(count, width), aligned(count, width)
        self.means[:, :factors] = 0.1 * rng.standard_normal((count, factors), np.float32)
        self.means[:, 2 * factors + 1 - bias] = 1
        self.variances[:] = 0.01 * self.free

    def update(self, graph: csr_array, other: _Posterior, step: float, run: KernelRunner) -> None:
        """Move `step` of the way to the best posterior on this graph, given the other side's."""
        counts = np.diff(graph.indptr)
        run(
            _update_kernel(len(self.free)),
            partition(counts),
            *(self.means, self.variances, self.weights, self.precisions, self.free),
            *(other.means, other.variances, other.weights),
            *(graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False), graph.data),
            step,
        )
        # A row without edges is its prior, and says nothing about that prior.
        squares = (self.means[:, self.bias] ** 2 + self.variances[:, self.bias])[counts > 0]
        self.precisions[self.bias] = (HYPERPRIOR + len(squares) / 2) / (HYPERPRIOR + squares.sum() / 2)


@cache
def _update_kernel(width: int) -> Callable[..., None]:
    def update(
        next_part: Offsets,
        cuts: Offsets,
        curvatures: Matrix,
        means: Matrix,
        variances: Matrix,
        weights: Vector,
        precisions: Vector,
        free: Vector,
        other_means: Matrix,
        other_variances: Matrix,
        other_weights: Vector,
        indptr: Offsets,
        indices: Indices,
        signs: Signs,
        step: Number,
    ) -> None:
        """Move each row's posterior `step` of the way to its optimum on this graph.

        An edge with the score `a` adds `weight sign a / 2 - curvature a^2 / 2` to the bound, where
        `curvature` is `weight tanh(xi / 2) / (2 xi)` and `xi^2 = E[a^2]`. The mean takes conjugate-gradient
        steps on that. Edges go four at a time, and those beyond the row's end have no weight.
        """
        zero = zeros(width)
        mask = load(free, 0, zero)
        while True:
            part = fetch_and_increment(next_part)
            if part >= len(cuts) - 1:
                break
            for u in range(cuts[part], cuts[part + 1]):
                x, variance = load(means, u * width, zero), load(variances, u * width, zero)
                diagonal, squares, residual = load(precisions, 0, zero), zero, zero
                begin, end = at(indptr, u), at(indptr, u + 1)
                for edge in range(begin, end, 4):
                    for ahead in gather(indices, _four(edge + PREFETCH_DISTANCE, len(indices))):
                        prefetch(other_means, ahead * width, zero, 1)
                        prefetch(other_variances, ahead * width, zero, 1)
                    positions = gather(indices, _four(edge, end))
                    ys = rows_at(other_means, positions, width, zero)
                    y_variances = rows_at(other_variances, positions, width, zero)
                    y_squares = ys[0] * ys[0], ys[1] * ys[1], ys[2] * ys[2], ys[3] * ys[3]
                    weight = keep_first(at(weights, u) * quad_at(other_weights, positions), end - edge)
                    score = dots(x, ys)
                    xi_squared = (
                        score * score + dots(x * x + variance, y_variances) + dots(variance, y_squares)
                    )
                    curvature = weight * _bound(xi_squared)
                    store(curvatures, edge - begin, curvature)
                    diagonal = diagonal + weighted_sum(curvature, y_variances)
                    squares = squares + weighted_sum(curvature, y_squares)
                    pull = _HALF * weight * quad_at(signs, _four(edge, end)) - curvature * score
                    residual = residual + weighted_sum(pull, ys)

                best_variance = mask / (diagonal + squares)
                residual = residual - diagonal * x
                direction = residual * best_variance
                norm = dot(residual, direction)
                for _ in range(2):
                    if norm < _TINY:
                        break
                    image = diagonal * direction
                    for edge in range(begin, end, 4):
                        ys = rows_at(other_means, gather(indices, _four(edge, end)), width, zero)
                        curvature = quad_at(curvatures, _four(edge - begin, curvatures.size))
                        image = image + weighted_sum(curvature * dots(direction, ys), ys)
                    length = norm / dot(direction, image)
                    x, residual = x + (step * length) * direction, residual - length * image
                    previous, norm = norm, dot(residual, residual * best_variance)
                    direction = residual * best_variance + (norm / previous) * direction
                store(means, u * width, x)
                store(variances, u * width, variance + step * (best_variance - variance))

    return compiled(update, width)


@inlined
def _four(first: int, end: int) -> Any:
    """Four positions from `first` on. The last before `end` stands in for those beyond."""
    return min(first, end - 1), min(first + 1, end - 1), min(first + 2, end - 1), min(first + 3, end - 1)


@inlined
def _bound(xi_squared: Any) -> Any:
    """`tanh(xi / 2) / (2 xi)` in arithmetic alone, to float32's precision while `xi` is below 200.

    `g(z) = tanh(z) / z` is its Pade approximant at `z = xi / 16`, and `g(2 z) = g / (1 + z^2 g^2)`.
    """
    single = np.float32
    zz = xi_squared * single(1 / 256)
    g = (single(945) + zz * (single(105) + zz)) / (single(945) + zz * (single(420) + zz * single(15)))
    for _ in range(3):
        g, zz = g / (single(1) + zz * g * g), single(4) * zz
    return single(0.25) * g
