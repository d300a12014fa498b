"""One-class alternating least squares (Hu, Koren and Volinsky, ICDM 2008) over blocks of columns."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_array, hstack
from threadpoolctl import ThreadpoolController

from shared.arrays import Factors, Floats, Integers
from shared.errors import InputError
from shared.factorization import kernels
from shared.factorization.blocks import Block, Solution, one_each
from shared.factorization.lanes import LANES
from shared.progress import Progress, silent
from shared.spread import cores

STEPS, RELAX, SCALE = 2, 1.0, 0.1
BLAS = ThreadpoolController()


def aligned(rows: int, width: int) -> Factors:
    block = np.zeros(rows * width + LANES, np.float32)
    return block[-block.ctypes.data % (4 * LANES) // 4 :][: rows * width].reshape(rows, width)


def padded(values: Floats, rows: int, width: int) -> Factors:
    out = aligned(rows, width)
    out[: len(values), : values.shape[1]] = values
    return out


class Panel:
    def __init__(self, cells, places, factors, ridge, target, terms, prior):
        self.width = -(-factors // LANES) * LANES
        self.indptr, self.indices = cells.indptr.astype(np.int64), cells.indices.astype(np.int32, copy=False)
        self.places, self.ridge, self.target = places, ridge, target
        self.terms = np.ascontiguousarray(terms[:1] if (terms == terms[:1]).all() else terms, np.float32)
        self.values = aligned(len(places), self.width)
        self.prior = aligned(0, self.width) if prior is None else padded(prior, len(places), self.width)
        self.basis = np.eye(factors)
        self.gram = np.zeros((factors, factors))
        self.partners = []
        cost = self.indptr + 16 * np.arange(len(self.indptr))
        parts = int(np.clip(cost[-1] // 20000, 1, 64))
        self.cuts = np.unique(np.searchsorted(cost, np.linspace(0, cost[-1], parts + 1).astype(np.int64)))

    def begin(self, values):
        self.values[:, : values.shape[1]] = values
        self.gram = (values.T @ values).astype(np.float64)


def fit(
    blocks,
    *,
    factors,
    regularization,
    iterations,
    prior=None,
    start=None,
    seed=0,
    threads=None,
    progress=silent,
):
    threads = threads or cores()
    count = blocks[0].cells.shape[0]
    ridge = one_each(regularization, count, "regularization")
    roots = [np.sqrt(one_each(b.weight, b.cells.shape[1], "weight")) for b in blocks]
    live = [n for n, root in enumerate(roots) if root.any()]
    rng = np.random.default_rng(seed)
    columns, offset = {}, 0
    for n in live:
        b, root = blocks[n], roots[n]
        size = len(root)
        r = one_each(b.regularization, size, "regularization") / np.where(root > 0, root**2, 1)
        columns[n] = Panel(
            b.cells.by_column,
            np.arange(offset, offset + size),
            factors,
            r,
            root,
            np.array([[b.alpha, b.alpha - 1]]),
            None,
        )
        offset += size
    joined = (
        blocks[live[0]].cells.by_row
        if len(live) == 1
        else hstack([blocks[n].cells.by_row for n in live], format="csr")
    )
    terms = np.concatenate(
        [
            np.column_stack([blocks[n].alpha * roots[n], np.full(len(roots[n]), blocks[n].alpha - 1)])
            for n in live
        ]
    )
    pattern = sum(blocks[n].cells.rows.astype(np.int64) << n for n in live)
    groups = []
    for p in np.unique(pattern):
        rows = np.flatnonzero(pattern == p)
        g = Panel(
            joined if len(rows) == count else joined[rows],
            rows,
            factors,
            ridge[rows],
            np.ones(len(rows), np.float32),
            terms,
            None if prior is None else prior[rows],
        )
        groups.append(g)
        for n in live:
            if p >> n & 1:
                g.partners.append(columns[n])
                columns[n].partners.append(g)
    width = groups[0].width
    fixed = aligned(max(count, offset), width)
    works = [aligned(2 * kernels.BATCH, width) for _ in range(threads)]
    grams = aligned(64 * width, width)
    turn, solve = kernels.turner(width), kernels.solver(width)
    square = lambda m: padded(m, width, width)
    with BLAS.limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads) as pool:

        def run(kernel, cuts, *args):
            tickets = np.zeros(1, np.int64)
            for w in works:
                w[kernels.BATCH :] = 0
            others = [pool.submit(kernel, tickets, work, cuts, *args) for work in works[1 : len(cuts) - 1]]
            kernel(tickets, works[0], cuts, *args)
            for other in others:
                other.result()

        for n, panel in columns.items():
            if start is None:
                noise = rng.integers(-127, 128, (len(panel.places), factors), np.int8)
                panel.begin(noise * (roots[n][:, None] * np.float32(SCALE / 73)))
            else:
                panel.begin(start.columns[n] * roots[n][:, None])
        if start is not None:
            for g in groups:
                g.begin(start.rows[g.places])
        for iteration in range(iterations):
            for panel in [*groups, *columns.values()]:
                values, basis = np.linalg.eigh(
                    sum((p.gram for p in panel.partners), np.zeros((factors, factors)))
                )
                for p in panel.partners:
                    run(turn, p.cuts, p.values, square(p.basis.T @ basis), fixed, p.places)
                eigenvalues = np.ones(width, np.float32)
                eigenvalues[:factors] = np.maximum(values, max(1e-7 * values[-1], 1e-12))
                run(
                    solve,
                    panel.cuts,
                    panel.values,
                    square(panel.basis.T @ basis),
                    panel.prior,
                    square(basis),
                    panel.ridge,
                    panel.target,
                    panel.indptr,
                    panel.indices,
                    fixed,
                    panel.terms,
                    eigenvalues,
                    STEPS,
                    RELAX if iteration else 1.0,
                    grams,
                )
                gram = grams.reshape(-1, width, width)[: len(panel.cuts) - 1].sum(0, np.float64)[
                    :factors, :factors
                ]
                panel.basis, panel.gram = basis, basis @ gram @ basis.T
            progress("train", (iteration + 1) / iterations)

        def read(panels, rows):
            out = np.empty((rows, width), np.float32)
            for p in panels:
                run(turn, p.cuts, p.values, square(p.basis.T), out, p.places)
            return out[:, :factors]

        P, Q = read(groups, count), read(columns.values(), offset)
    return Solution(
        np.ascontiguousarray(P),
        tuple(
            Q[columns[n].places] / np.where(root > 0, root, np.inf)[:, None]
            if n in columns
            else np.zeros((len(root), factors), np.float32)
            for n, root in enumerate(roots)
        ),
    )
