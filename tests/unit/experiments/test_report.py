from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from shared.conditions import DAY
from shared.errors import InputError
from store_agent.experiments.arms import ARMS, Experiment
from store_agent.experiments.report import compare, gather, report_experiment
from store_agent.model.building import build_model
from store_agent.orders.reading import read_orders

START = 1_700_000_000
EXPERIMENT = Experiment("key", tuple(ARMS), START)
PEOPLE = np.array([f"person{row:04}@example.com" for row in range(3000)])
RATES = np.random.default_rng(0).lognormal(-3, 1, len(PEOPLE))
"""Orders a day. A few customers place most of them."""
JOINED = EXPERIMENT.arm_numbers(PEOPLE) == 0


def export(first_day, days, rates=RATES, people=PEOPLE):
    rng = np.random.default_rng(first_day + 100)
    who = np.repeat(np.arange(len(people)), rng.poisson(rates * days))
    times = START + first_day * DAY + rng.integers(days * DAY, size=len(who))
    amounts = rng.lognormal(3, 1, len(who)).round(2)
    columns = people[who], rng.choice(["A", "B"], len(who)), times.astype("datetime64[s]"), amounts
    return pa.table(columns, names=["customer_id", "item_id", "timestamp", "amount"])


@pytest.fixture(scope="module")
def model():
    orders = read_orders(export(-90, 90))
    return EXPERIMENT.stored_in(build_model(orders, *(np.zeros((n, 1)) for n in orders.purchases.shape)))


def test_a_planted_lift_is_found_and_measured(model):
    found = report_experiment(model, export(0, 28, RATES * (1 + 0.25 * JOINED)))
    assert found.outcome == "difference" and found.headline.startswith("The joined arm had 2")
    assert {(d.arm, d.measure) for d in found.differences if d.sure} == {
        ("joined", "orders"),
        ("joined", "revenue"),
    }
    people = sum(arm.customers for arm in found.arms.values())
    for name, lift in (("joined", 1.25), ("alone", 1)):
        orders = found.arms[name].per_customer["orders"]
        assert orders.low < lift * 28 * RATES.sum() / people < orders.high


def test_an_arm_that_wins_more_first_orders_is_credited(model):
    newcomers = np.array([f"new{row}@example.com" for row in range(9000)])
    rates = np.where(EXPERIMENT.arm_numbers(newcomers) == 0, 0.01, 0.001)
    found = report_experiment(model, [export(0, 28), export(1, 27, rates, newcomers)])
    assert found.differences[0].sure and found.differences[0].per_customer.low > 0


def test_about_one_untreated_split_in_twenty_shows_any_difference(model):
    sample = gather(model, read_orders(export(0, 28)), START, START + 28 * DAY)
    splits = (replace(EXPERIMENT, key=str(key)) for key in range(300))
    assert 0.02 < np.mean([any(d.sure for d in compare(split, sample)[1]) for split in splits]) < 0.08
    assert (sample.outcomes - sample.predicted())[:, 0].var() < 0.5 * sample.outcomes[:, 0].var()


def test_one_huge_order_is_no_difference(model):
    orders = export(0, 28)
    huge = orders[:1].set_column(3, "amount", [[1e8]]).set_column(1, "item_id", [["C"]])
    assert report_experiment(model, pa.concat_tables([orders, huge])).outcome != "difference"


def test_it_says_how_long_to_wait_and_after_that_can_tell(model):
    early = report_experiment(model, export(0, 7), lift=0.15)
    assert early.outcome == "too-early" and f"at least {early.days_to_wait} more days" in early.headline
    assert (
        report_experiment(model, export(0, 2 * (7 + early.days_to_wait)), lift=0.15).outcome
        == "no-difference"
    )
    assert "over a year" in report_experiment(model, export(0, 7), lift=0.001).headline


def test_only_orders_between_the_start_and_the_stop_count(model):
    stopped = replace(EXPERIMENT, stopped=START + 7 * DAY).stored_in(model)
    alone, among = (
        report_experiment(stopped, export)
        for export in (export(0, 7), [export(0, 7), export(7, 9, RATES * JOINED)])
    )
    assert (among.arms, among.differences) == (alone.arms, alone.differences)
    with_history = report_experiment(stopped, [export(-90, 90), export(0, 7)])
    assert [arm.buyers for arm in with_history.arms.values()] == [arm.buyers for arm in alone.arms.values()]


def test_what_the_exports_lack_is_said(model):
    found = report_experiment(model, export(5, 7).drop(["amount"]), since=datetime(2023, 11, 1))
    assert list(found.arms["alone"].per_customer) == ["orders"]
    for notice, words in zip(found.notices, ("before the experiment", "begin at", "no amounts"), strict=True):
        assert words in notice
    with pytest.raises(InputError, match="Give a later export"):
        report_experiment(model, export(-9, 7))
    with pytest.raises(InputError, match="holds no experiment"):
        report_experiment(model.with_extras({"experiment_json": None}), export(0, 7))
