import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from collator_service.browsing import Timeline
from collator_service.methods import sides
from collator_service.methods.sides import CohortSide, ExactSide
from collator_service.methods.sites import site_rows
from collator_service.methods.training import train
from shared.recipe import expansion
from shared.recipe.holdout import hide_one
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Imputation, Method, Plan, Preset, Signal, TrainOptions
from shared.recipe.training import train_alone
from tests.hidden import rank_hidden
from tests.unit.recipe.shops import browsing, by_taste, cohorts_of, matrix

OPTIONS = TrainOptions(factors=8, trials=1)
TASTES = np.arange(1200) % 6
ROWS = np.arange(100, 1200)
HOLDOUT = hide_one(by_taste(TASTES, 600, 0.02, 0.0003, seed=0), most=400, seed=0, least=1)
HOSTS = by_taste(TASTES[ROWS], 120, 0.4, 0.01, seed=1)
NOISE = matrix(np.random.default_rng(2).random(HOSTS.shape) < 0.08)


def side(release, **signals):
    if release == "exact":
        return ExactSide(ROWS, browsing(**signals), {})
    return CohortSide(ROWS, cohorts_of(browsing(**signals)))


def mpr(model):
    return rank_hidden(model.customer_factors, model.item_factors, HOLDOUT).percentiles.mean()


@pytest.fixture(scope="module")
def alone():
    return train_alone(HOLDOUT.training, OPTIONS, seed=0)


def test_algorithm_1_on_an_example_worked_by_hand(monkeypatch):
    """Ann and Bob visit the host. Ann bought item 0, Cy item 1, Bob nothing:

    [U | U_B] = | 1 0 1 |    With no ridge and all cells alike, the best rank-1 fit keeps the upper
                | 0 0 1 |    block's larger singular value, the golden ratio g, with u = (g, 1, 0) and
                | 0 1 0 |    v = (1, 0, g), both over sqrt(1 + g^2). Item 0 scores g u / (1 + g^2).
    """
    monkeypatch.setattr(sides, "PAPER_SUPPORT", {})
    monkeypatch.setattr(sides.conditions, "_current", sides.conditions.Conditions(least_support=1))
    monkeypatch.setattr(expansion, "ITERATIONS", 60)
    logs = ExactSide(np.arange(3), browsing(host=matrix([[1], [1], [0]])), {})
    options = TrainOptions(preset=Preset.PAPER, factors=1)
    model = train(matrix([[1, 0], [0, 0], [0, 1]]), logs, options, settings=Settings(1e-3, 1e-3), seed=0)
    g = (1 + 5**0.5) / 2
    scores = model.customer_factors @ model.item_factors.T
    assert scores.shape == (3, 2)
    assert np.allclose(scores[:2], np.array([[g * g, 0], [g, 0]]) / (1 + g * g), atol=0.01)


def test_the_paper_preset_keeps_the_papers_support():
    supports = np.array([4, 5, 14, 15, 400, 401, 2000, 2001])
    terms = matrix(np.arange(2001)[:, None] < supports)
    paper, tuned = (Plan.of(TrainOptions(preset=preset), terms, 0) for preset in (Preset.PAPER, Preset.TUNED))
    assert supports[sides._supported(terms, Signal.HOST, paper)].tolist() == [15, 400]
    assert supports[sides._supported(terms, Signal.QUERY, paper)].tolist() == supports[1:-1].tolist()
    assert supports[sides._supported(terms, Signal.HOST, tuned)].tolist() == supports[1:].tolist()


@pytest.mark.parametrize("release", ["exact", "cohort"])
@pytest.mark.parametrize("method", Method)
def test_telling_logs_help(release, method, alone):
    options = TrainOptions(method, factors=8, trials=1)
    joined = train(HOLDOUT.training, side(release, host=HOSTS), options, seed=0)
    assert joined.settings.browsing_weights()["host"] > 0
    assert mpr(joined) < 0.7 * mpr(alone)


@pytest.mark.parametrize("release", ["exact", "cohort"])
def test_noise_gets_no_weight_and_leaves_the_store_only_model(release, alone):
    joined = train(HOLDOUT.training, side(release, host=NOISE), OPTIONS, seed=0)
    assert not joined.settings.signals
    assert np.array_equal(joined.customer_factors, alone.customer_factors)


def test_a_few_customers_cannot_show_a_gain():
    few = by_taste(TASTES[ROWS][:40], 60, 0.2, 0.002, seed=0)
    assert not train(
        few, ExactSide(np.arange(40), browsing(host=HOSTS[:40]), {}), OPTIONS, seed=0
    ).settings.signals


def test_each_signal_gets_a_weight_of_its_own():
    logs = side("exact", host=NOISE, query=HOSTS)
    weights = train(HOLDOUT.training, logs, OPTIONS, seed=0).settings.browsing_weights()
    assert weights["query"] > weights["host"] == weights["topic"] == 0


def test_only_the_signals_asked_for_are_used(alone):
    options, settings = (
        TrainOptions(factors=8, signal=(Signal.HOST,)),
        Settings(signal_weights=(1.0, 1.0, 1.0)),
    )
    both, one = (
        train(HOLDOUT.training, logs, options, settings=settings, seed=0)
        for logs in (side("exact", host=NOISE, query=HOSTS), side("exact", host=NOISE))
    )
    assert np.array_equal(both.customer_factors, one.customer_factors)
    assert both.settings.signal_weights == (1, 0, 0)


def test_last_reads_the_right_customers_events_in_the_supported_columns():
    """Six people visit host 1, and five of them then buy item 2. Host 0 lacks support; row 0 is unmatched."""
    purchases = matrix([[1, 1, 0], [0, 0, 0], *[[0, 0, 1]] * 5])
    hosts = matrix([[1, 1], *[[0, 1]] * 5])
    events = hosts.tocoo()
    logs = ExactSide(
        np.arange(1, 7), browsing(topic=hosts), {Signal.TOPIC: Timeline(*events.coords, np.full(7, 5))}
    )
    options = TrainOptions(Method.IMPUTE, Imputation.PROBS_LAST, preset=Preset.PAPER, factors=2)

    def has_the_buyers_row(bought_at):
        model = train(purchases, logs, options, times=np.full(7, bought_at), settings=Settings(), seed=0)
        return np.array_equal(model.customer_factors[1], model.customer_factors[2])

    assert has_the_buyers_row(9)
    assert not has_the_buyers_row(1)


@pytest.mark.parametrize("method", Method)
def test_the_papers_preset_uses_labels_that_more_than_400_customers_share(method):
    options, labels = TrainOptions(method, preset=Preset.PAPER, factors=8), CohortSide(ROWS, ROWS % 2)
    assert train(HOLDOUT.training, labels, options, settings=Settings(), seed=0).settings.signals


def test_a_site_gets_its_visitors_mean_row_if_fifty_people_visited_it():
    rows = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)
    visitors = matrix(np.arange(100)[:, None] < [50, 49, 0])
    expected = [rows[:50].mean(axis=0), [0] * 3, [0] * 3]
    assert np.allclose(site_rows(rows, visitors, np.arange(100)), expected, atol=1e-6)
    assert not site_rows(rows, visitors, np.maximum(np.arange(100), 1)).any(), "two IDs of one person"


def test_the_number_of_threads_changes_nothing(monkeypatch):
    models = []
    for threads in (1, 3):
        monkeypatch.setattr("os.sched_getaffinity", lambda _, count=threads: range(count), raising=False)
        with threadpool_limits(threads):
            models.append(train(HOLDOUT.training, side("cohort", host=HOSTS), OPTIONS, seed=5))
    assert models[0].settings == models[1].settings
    assert np.array_equal(models[0].customer_factors, models[1].customer_factors)


def test_training_imports_nothing_that_reaches_logs():
    code = "import sys, collator_service.methods.training; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    outside = {name for name in loaded if name.startswith("collator_service.") and ".methods" not in name}
    assert outside == {f"collator_service.{name}" for name in ("browsing", "embedding")}
    assert not {"duckdb", "sqlite3"} & set(loaded)
