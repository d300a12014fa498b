"""Popularity, `implicit` and irspack, alone and joined, each tuned on a split that no test uses.

Tuning them takes most of the accuracy benchmark's time, so their ranks are kept under .cache/.
"""

import hashlib
from contextlib import redirect_stdout
from importlib.metadata import version
from io import StringIO
from pathlib import Path

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from irspack import IALSRecommender
from scipy.sparse import csr_matrix, hstack

from shared.recipe.holdout import Ranks
from tests.benchmarks.real_sets import TEST_SEEDS, VALIDATION_SEED, ones, pooled
from tests.hidden import rank_hidden

CACHE = Path(".cache/peers")
TRIALS = {32: 24, 128: 10}
"""By number of factors. The larger size starts from the best setting of the smaller."""


def fit_implicit(matrix, factors, alpha, regularization):
    model = AlternatingLeastSquares(factors, regularization, alpha, random_state=0, num_threads=1)
    model.fit(matrix, show_progress=False)
    return model.user_factors, model.item_factors


def fit_irspack(matrix, factors, alpha0, reg):
    with redirect_stdout(StringIO()):  # Its progress bar has no switch.
        model = IALSRecommender(matrix, factors, alpha0=alpha0, reg=reg, n_threads=1).learn()
    return model.get_user_embedding(), model.get_item_embedding()


LIBRARIES = {"implicit": (fit_implicit, (30.0, 100.0)), "irspack": (fit_irspack, (0.03, 0.05))}


def ranks(fit, real, holdout, joined, factors, setting):
    matrix = holdout.training
    if joined:
        cells = real.terms.tocoo()
        matrix = hstack([matrix, ones(real.rows[cells.row], cells.col, (matrix.shape[0], cells.shape[1]))])
    customers, columns = fit(csr_matrix(matrix), factors, *setting)
    return rank_hidden(customers, columns[: holdout.training.shape[1]], holdout)


def compass_search(loss, start, step, trials):
    """Minimise over two positive numbers: multiply or divide them by `step`, which shrinks when stuck."""
    moves = np.array([(1, 1), (-1, -1), (0, 1), (0, -1), (1, 0), (-1, 0), (1, -1), (-1, 1)])
    tried = {start: loss(start)}
    while len(tried) < trials:
        best = min(tried, key=tried.get)
        around = (tuple(float(f"{x:.6g}") for x in best * step**move) for move in moves)
        new = next(
            (point for point in around if not any(np.allclose(point, old, 1e-3) for old in tried)), None
        )
        if new is None:
            step **= 0.5
        else:
            tried[new] = loss(new)
    return min(tried, key=tried.get)


def tuned(real, library, joined):
    """Yields each size, and the ranks of all test splits at that size's best setting."""
    fit, setting = LIBRARIES[library]
    validation = real.split(VALIDATION_SEED)
    for factors, trials in TRIALS.items():

        def loss(point, factors=factors):
            return ranks(fit, real, validation, joined, factors, point).percentiles.mean()

        setting = compass_search(loss, setting, 2.5 if factors == 32 else 1.6, trials)
        yield factors, pooled([ranks(fit, real, real.split(s), joined, factors, setting) for s in TEST_SEEDS])


def popularity(holdout):
    customers = np.ones((holdout.training.shape[0], 1))
    return rank_hidden(customers, holdout.training.sum(axis=0)[:, None], holdout)


def peers(real, joined):
    """The ranks of the test splits, by the name of each peer."""
    results = {} if joined else {"popularity": pooled([popularity(real.split(s)) for s in TEST_SEEDS])}
    for library in LIBRARIES:
        inputs = [version(library), joined, TRIALS, LIBRARIES[library][1], real.terms.nnz]
        inputs += [real.split(seed).items.tolist() for seed in (*TEST_SEEDS, VALIDATION_SEED)]
        path = CACHE / f"{real.name}-{library}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}.npz"
        if not path.exists():
            arrays = {str(size): (found.ahead, found.rivals) for size, found in tuned(real, library, joined)}
            CACHE.mkdir(parents=True, exist_ok=True)
            np.savez(path, **arrays)
        with np.load(path) as saved:
            results |= {f"{library} {size}": Ranks(*saved[size]) for size in saved}
    return results
