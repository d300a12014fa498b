"""What every method, engine, preset and release must do, even on the smallest and oddest stores."""

import numpy as np
import pytest

from collator_service.browsing import Timeline
from collator_service.methods.sides import CohortSide, ExactSide
from collator_service.methods.training import train
from shared import conditions
from shared.recipe.hyperparameters import RANGES, Settings
from shared.recipe.options import EXTRA_COLUMNS, Engine, Imputation, Method, Preset, Signal, TrainOptions
from shared.recipe.training import train_alone
from tests.unit.recipe.shops import browsing, by_taste, cohorts_of, matrix, one_core  # noqa: F401

pytestmark = pytest.mark.usefixtures("one_core")

TASTES = np.arange(40) % 2
ROWS = np.arange(2, 38)
HOSTS = by_taste(TASTES[ROWS], 12, 0.9, 0.1, seed=1)
BROWSING = browsing(host=HOSTS, query=by_taste(TASTES[ROWS], 6, 0.7, 0.1, seed=2))
ORDINARY = by_taste(TASTES, 10, 0.5, 0.05, seed=0)
STORES = {
    "ordinary": ORDINARY,
    "one purchase each": matrix(np.arange(7) == np.arange(40)[:, None] % 5),
    "one item": matrix(np.ones((40, 1))),
    "everyone has everything": matrix(np.ones((40, 3))),
    "one purchase": matrix(np.arange(120).reshape(40, 3) == 7),
    "no purchase": matrix(np.zeros((40, 3))),
}


@pytest.fixture(autouse=True)
def small_minimums(monkeypatch):
    monkeypatch.setattr(conditions, "_current", conditions.Conditions(least_cohort=6, least_support=2))


def side(release, logs=BROWSING):
    if release == "exact":
        events = logs[Signal.HOST].tocoo()
        return ExactSide(ROWS, logs, {Signal.HOST: Timeline(events.row, events.col, np.arange(events.nnz))})
    return CohortSide(ROWS, cohorts_of(logs, 6))


def check(trained, purchases, factors):
    for rows, count in zip((trained.customer_factors, trained.item_factors), purchases.shape, strict=True):
        assert rows.shape == (count, factors + EXTRA_COLUMNS)
        assert rows.dtype == np.float32
        assert np.isfinite(rows).all()
    assert Settings.from_dict(trained.settings.to_dict()) == trained.settings


@pytest.mark.parametrize("release", ["exact", "cohort"])
@pytest.mark.parametrize("preset", Preset)
@pytest.mark.parametrize("engine", Engine)
@pytest.mark.parametrize("method", Method)
def test_every_combination_gives_a_model(release, preset, engine, method):
    options = TrainOptions(method=method, engine=engine, preset=preset, factors=4, trials=2)
    check(train(ORDINARY, side(release), options, seed=2**127), ORDINARY, 4)


@pytest.mark.parametrize("imputation", Imputation)
@pytest.mark.parametrize("preset", Preset)
def test_every_imputation_gives_a_model(imputation, preset):
    options = TrainOptions(Method.IMPUTE, imputation, preset=preset, factors=4, trials=2)
    times = np.full(ORDINARY.nnz, 10**6)
    check(train(ORDINARY, side("exact"), options, times=times, seed=0), ORDINARY, 4)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("factors", [1, 16])
@pytest.mark.parametrize("method", Method)
def test_odd_stores(store, factors, method):
    options = TrainOptions(method, factors=factors, trials=2)
    check(train(STORES[store], side("cohort"), options, seed=0), STORES[store], factors)


@pytest.mark.parametrize("release", ["exact", "cohort"])
def test_logs_without_any_term_give_the_store_only_model(release):
    options = TrainOptions(factors=4)
    joined = train(ORDINARY, side(release, browsing(host=HOSTS[:, :0])), options, seed=0)
    assert np.array_equal(joined.item_factors, train_alone(ORDINARY, options, seed=0).item_factors)


@pytest.mark.parametrize("engine", Engine)
@pytest.mark.parametrize("preset", Preset)
def test_extreme_settings_give_finite_factors(engine, preset):
    rng, options = np.random.default_rng(0), TrainOptions(engine=engine, preset=preset, factors=4)
    for _ in range(12):
        named = {name: rng.choice([low, high, max(low, 5e-324)]) for name, (low, high) in RANGES.items()}
        check(
            train(ORDINARY, side("cohort"), options, settings=Settings.from_dict(named), seed=0),
            ORDINARY,
            4,
        )


def test_progress_does_not_depend_on_the_data():
    def reports(purchases, logs):
        seen = []
        train(
            purchases,
            side("cohort", logs),
            TrainOptions(factors=4),
            seed=0,
            progress=lambda *a: seen.append(a),
        )
        return seen

    ordinary = reports(ORDINARY, BROWSING)
    assert {stage for stage, _ in ordinary} == {"tuning", "training"}
    assert reports(STORES["one item"], browsing(query=HOSTS)) == ordinary
    assert reports(ORDINARY, browsing(host=HOSTS[:, :0])) == ordinary
