"""The contract that every engine keeps."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_info

from shared.errors import InputError, LimitError
from shared.factorization import Block, Cells, factorize, probability
from shared.factorization.options import EXTRA_COLUMNS, Engine
from tests.unit.factorization.oracle import random_matrix

SETTINGS = {"factors": 4, "alpha": 10, "regularization": 3, "iterations": 8}
TASTES = np.arange(400) % 4
LIKES = TASTES[:, None] == np.arange(80) % 4

each_engine = pytest.mark.parametrize("engine", Engine)


def drawn(chances, seed=0):
    return csr_array(np.random.default_rng(seed).random(chances.shape) < chances, dtype=np.float32)


def share_liked(scores, likes=LIKES):
    return likes[np.arange(len(likes)), scores.argmax(axis=1)].mean()


@each_engine
def test_it_recommends_within_a_planted_taste(engine):
    bought = drawn(np.where(LIKES, 0.35, 0.01))
    rows, columns = factorize(bought, **SETTINGS, engine=engine)
    width = SETTINGS["factors"] + EXTRA_COLUMNS * (engine == Engine.BAYES)
    assert (rows.shape, columns.shape) == ((400, width), (80, width))
    assert all(m.dtype == np.float32 and m.flags.c_contiguous for m in (rows, columns))
    assert share_liked(rows @ columns.T - 100 * bought.toarray()) > 0.95


@each_engine
def test_a_block_serves_customers_who_bought_nothing_unless_its_weight_is_zero(engine):
    warm = np.arange(400)[:, None] >= 100
    bought, browsed = drawn(LIKES * warm * 0.35), Cells(drawn(LIKES * 0.35, seed=1))
    found = {
        w: factorize(bought, **SETTINGS, engine=engine, blocks=[Block(browsed, 10, 3, w)]) for w in (0, 1)
    }
    rows, columns = found[1]
    assert len(columns) == 80
    assert share_liked(rows[:100] @ columns.T, LIKES[:100]) > 0.95
    assert all(map(np.array_equal, found[0], factorize(bought, **SETTINGS, engine=engine), strict=True))


@each_engine
def test_the_seed_alone_fixes_the_factors(engine):
    matrix = random_matrix(6000, 300, 0.02)
    brief = {**SETTINGS, "iterations": 2, "engine": engine}
    one, three, other = (
        factorize(matrix, **brief, threads=t, seed=s) for t, s in [(1, 2**100), (3, 2**100), (1, 1)]
    )
    assert all(map(np.array_equal, one, three, strict=True))
    assert not np.array_equal(one[0], other[0])


@each_engine
def test_fits_that_overlap_leave_blas_as_they_found_it(engine):
    def blas_threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    def fit(progress):
        factorize(random_matrix(9, 9, 0.3), **{**SETTINGS, "iterations": 1}, engine=engine, progress=progress)

    before, first_runs, second_runs = blas_threads(), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(fit, lambda *_: (first_runs.set(), second_runs.wait(60)))
        assert first_runs.wait(60) and blas_threads() == {1}
        fit(lambda *_: (second_runs.set(), first.result()))
    assert blas_threads() == before


@each_engine
def test_every_form_of_a_matrix_gives_the_same_factors_and_is_left_alone(engine):
    plain = csr_array(np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]], np.float32))
    data, indices, indptr = np.array([1, 1, 1, 0, 1, 1]), np.array([2, 0, 2, 1, 1, 2]), np.array([0, 3, 4, 6])
    untidy = csr_array((data.copy(), indices.copy(), indptr.copy()), shape=(3, 3))
    assert untidy.indices.dtype == np.int64
    expected = factorize(plain, **SETTINGS, engine=engine)
    for form in csr_matrix(plain), plain.astype(bool), Cells(plain), untidy:
        assert all(map(np.array_equal, factorize(form, **SETTINGS, engine=engine), expected, strict=True))
    assert all(
        map(
            np.array_equal,
            (untidy.data, untidy.indices, untidy.indptr),
            (data, indices, indptr),
            strict=True,
        )
    )


@each_engine
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("shape", "fill"), [((0, 0), 0), ((0, 3), 0), ((3, 0), 0), ((3, 2), 0), ((1, 1), 1), ((5, 2), 1)]
)
def test_degenerate_matrices_give_finite_factors(engine, shape, fill):
    rows, columns = factorize(csr_array(np.full(shape, fill, np.float32)), **SETTINGS, engine=engine)
    assert (len(rows), len(columns)) == shape
    assert np.isfinite(rows).all() and np.isfinite(columns).all()


@each_engine
def test_progress_rises_to_one_and_can_stop_the_job(engine):
    seen = []
    factorize(random_matrix(9, 9, 0.3), **SETTINGS, engine=engine, progress=lambda _, done: seen.append(done))
    assert seen == sorted(set(seen)) and len(seen) >= SETTINGS["iterations"] and seen[-1] == 1

    def cancel(stage, done):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        factorize(random_matrix(9, 9, 0.3), **SETTINGS, engine=engine, progress=cancel)


@each_engine
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("factors", value) for value in (0, 257, 2.5)],
        *[("alpha", value) for value in (0, -1, np.nan, 1e15)],
        *[("regularization", value) for value in (-1, np.nan, 1e300, np.ones(3))],
        ("iterations", 0),
        ("threads", 0),
        ("prior", np.zeros((8, 4))),
        ("prior", np.full((9, 4), np.nan)),
    ],
)
def test_a_bad_setting_is_named(engine, name, value):
    with pytest.raises(InputError, match=name):
        factorize(random_matrix(9, 9, 0.3), **{**SETTINGS, name: value}, engine=engine)


@each_engine
def test_blocks_must_fit(engine):
    matrix = random_matrix(9, 9, 0.3)
    with pytest.raises(InputError, match="same rows"):
        factorize(matrix, **SETTINGS, engine=engine, blocks=[Block(Cells(matrix[:8]), 1, 1)])
    with pytest.raises(InputError, match="weight"):
        factorize(matrix, **SETTINGS, engine=engine, blocks=[Block(Cells(matrix), 1, 1, np.ones(8))])
    with pytest.raises(LimitError, match="blocks"):
        factorize(matrix, **SETTINGS, engine=engine, blocks=[Block(Cells(matrix), 1, 1)] * 8)


@pytest.mark.parametrize("factors", [4, 64])
def test_bayesian_scores_are_calibrated_at_even_odds(factors):
    rng = np.random.default_rng(0)
    likes = np.arange(2000)[:, None] % 4 == np.arange(400) % 4
    chances = np.where(likes, 0.1, 0.01) * rng.lognormal(0, 0.7, 400)
    bought = drawn(chances)
    rows, columns = factorize(bought, **{**SETTINGS, "factors": factors}, engine=Engine.BAYES)
    assert (rows[:, -2] == 1).all() and (columns[:, -1] == 1).all()

    buyers, items = drawn(chances, seed=1).nonzero()
    customers, items = np.tile(buyers, 2), np.concatenate([items, rng.integers(400, size=len(items))])
    is_purchase = np.arange(len(items)) < len(buyers)
    predicted = probability((rows[customers] * columns[items]).sum(axis=1))
    assert np.ptp(np.percentile(predicted, [10, 90])) > 0.5
    for fifth in np.array_split(np.argsort(predicted), 5):
        assert is_purchase[fifth].mean() == pytest.approx(predicted[fifth].mean(), abs=0.07)
