from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from shared.errors import InputError
from shared.factorization import Block, Cells, Solution, factorize, fit
from shared.factorization.options import Engine
from tests.benchmarks.generated import power_law
from tests.unit.factorization.oracle import alternate, best_rows, loss, random_matrix


def partly_matched(rows, columns, density, seed):
    matched = np.random.default_rng(seed + 100).random(rows) < 0.6
    return Cells(random_matrix(rows, columns, density, seed).multiply(matched[:, None]).tocsr(), matched)


def every_feature(rows=50, factors=5, density=0.15):
    rng = np.random.default_rng(0)
    blocks = [
        Block(Cells(random_matrix(rows, 40, density / 2)), 6, 1 + rng.random(40)),
        Block(partly_matched(rows, 30, density, 1), 3, 2, rng.random(30) * (rng.random(30) < 0.8)),
        Block(partly_matched(rows, 7, density, 2), 0.5, 0.1, 0.3),
        Block(partly_matched(rows, 9, density, 3), 9, 1, 0),
    ]
    prior = 0.2 * rng.normal(size=(rows, factors))
    return blocks, {"factors": factors, "regularization": 1 + rng.random(rows), "prior": prior}


def flat(solution):
    return np.vstack([solution.rows, *solution.columns])


@pytest.mark.parametrize("factors", [1, 5, 16, 17, 66, 256])
def test_it_settles_where_the_oracle_cannot_move(factors):
    blocks, settings = every_feature(factors=factors)
    found = fit(blocks, **settings, iterations=400 if factors < 20 else 25)
    exact = alternate(blocks, found, settings["regularization"], 1, settings["prior"])
    assert np.abs(flat(found)).max() > 0.5
    np.testing.assert_allclose(flat(found), flat(exact), atol=2e-3)


def test_two_factors_are_solved_exactly_in_each_iteration():
    blocks, settings = every_feature(factors=2)
    start = fit(blocks, **settings, iterations=1)
    exact = alternate(blocks, start, settings["regularization"], 2, settings["prior"])
    np.testing.assert_allclose(
        flat(fit(blocks, **settings, iterations=2, start=start)), flat(exact), atol=1e-4
    )


@pytest.mark.parametrize(("alpha", "ridge"), [(1, 0.01), (10, 0.1), (40, 10), (20, 60), (500, 1)])
@pytest.mark.parametrize("iterations", [5, 15])
def test_the_loss_is_no_higher_than_implicits(alpha, ridge, iterations):
    cells = Cells(power_law(700, 500, 9000))
    losses = {}
    for engine in Engine.ALS, Engine.IMPLICIT:
        rows, columns = factorize(
            cells, factors=16, alpha=alpha, regularization=ridge, iterations=iterations, engine=engine
        )
        losses[engine] = loss([Block(cells, alpha, ridge)], Solution(rows, (columns,)), ridge)
    assert losses[Engine.ALS] <= 1.001 * losses[Engine.IMPLICIT]


def test_both_engines_converge_on_the_same_scores():
    matrix, settings = (
        power_law(120, 80, 1500),
        {"factors": 3, "alpha": 5, "regularization": 8, "iterations": 300},
    )
    ours, theirs = (factorize(matrix, **settings, engine=engine) for engine in (Engine.ALS, Engine.IMPLICIT))
    np.testing.assert_allclose(ours[0] @ ours[1].T, theirs[0] @ theirs[1].T, atol=2e-3)


def test_the_loss_falls_in_every_iteration():
    blocks, settings = every_feature(factors=12)
    fits = (fit(blocks, **settings, iterations=n) for n in range(1, 10))
    losses = [loss(blocks, found, settings["regularization"], settings["prior"]) for found in fits]
    assert all(later < earlier for earlier, later in pairwise(losses))


def test_a_lopsided_start_is_evened_out_at_once():
    blocks = [
        Block(Cells(random_matrix(50, 40, 0.2)), 5, 0.01),
        Block(partly_matched(50, 30, 0.3, 1), 3, 0.02, 0.5),
    ]
    settings = {"factors": 4, "regularization": 0.03}
    settled = fit(blocks, **settings, iterations=100)
    skew = np.array([5, 1, 0.2, 2], np.float32)
    start = Solution(settled.rows * skew, tuple(columns / skew for columns in settled.columns))
    assert loss(blocks, start, 0.03) > 1.001 * loss(blocks, settled, 0.03)
    found = fit(blocks, **settings, iterations=2, start=start)
    assert loss(blocks, found, 0.03) < 1.0001 * loss(blocks, settled, 0.03)


def test_an_unmatched_customer_is_not_one_who_visited_nothing():
    bought, browsed = Cells(random_matrix(50, 40, 0.2)), partly_matched(50, 30, 0.4, 1)
    x = bought.by_row.toarray()
    gaps = []
    for cells in browsed, Cells(browsed.by_row):
        found = fit([Block(bought, 5, 1), Block(cells, 5, 1)], factors=4, regularization=1, iterations=150)
        from_purchases_alone = best_rows(x, np.where(x, 5, 1), found.columns[0], 1)
        gaps.append(np.abs(found.rows - from_purchases_alone)[~browsed.rows].max())
    assert gaps[0] < 0.002 and gaps[1] > 0.1


def test_a_row_with_no_terms_is_its_prior_and_an_empty_one_is_exactly_zero():
    cells = partly_matched(50, 30, 0.3, 1)
    prior = np.random.default_rng(0).normal(size=(50, 4))
    settings = {"factors": 4, "alpha": 5, "regularization": 1, "iterations": 4}
    np.testing.assert_allclose(
        factorize(cells, **settings, prior=prior)[0][~cells.rows], prior[~cells.rows], atol=1e-6
    )
    assert not factorize(cells.by_row, **settings)[0][~cells.rows].any()


def test_factorize_passes_everything_on():
    (first, *blocks), settings = every_feature()
    start = fit([first, *blocks], **settings, iterations=1)
    expected = fit([first, *blocks], **settings, iterations=3, start=start)
    ridges = {
        "row_regularization": settings.pop("regularization"),
        "column_regularization": first.regularization,
    }
    found = factorize(
        first.cells,
        **settings,
        **ridges,
        alpha=6,
        regularization=99,
        iterations=3,
        blocks=blocks,
        start=start,
    )
    assert all(map(np.array_equal, found, (expected.rows, expected.columns[0]), strict=True))
    with pytest.raises(InputError, match="start"):
        factorize(first.cells, **settings, alpha=6, regularization=1, iterations=3, start=start)


def test_any_number_of_threads_gives_the_same_bits():
    blocks, settings = every_feature(rows=20_000, factors=20)
    one, *others = (flat(fit(blocks, **settings, iterations=3, threads=threads)) for threads in (1, 2, 7))
    assert all(np.array_equal(one, other) for other in others)


@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    density=st.sampled_from([0.02, 0.3, 1]),
    factors=st.integers(1, 32),
    alpha=st.sampled_from([0.01, 1, 40, 1e6]),
    ridge=st.sampled_from([0, 1e-6, 0.1, 1e9]),
    seed=st.integers(0, 99),
)
def test_extreme_settings_do_no_worse_than_predicting_zero(shape, density, factors, alpha, ridge, seed):
    blocks = [Block(Cells(random_matrix(*shape, density, seed)), alpha, ridge)]
    found = fit(blocks, factors=factors, regularization=ridge, iterations=12, seed=seed)
    assert loss(blocks, found, ridge) <= 1.001 * alpha * blocks[0].cells.by_row.nnz


def test_a_very_long_row_and_column():
    dense = np.zeros((3000, 3000), bool)
    dense[0] = dense[:, -1] = True
    rows, columns = factorize(csr_array(dense), factors=4, alpha=10, regularization=0.1, iterations=15)
    assert np.abs(rows[:2] @ columns.T - dense[:2]).max() < 0.05
