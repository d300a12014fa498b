import json
import time
from dataclasses import replace

import numpy as np
import pytest

from shared.errors import UnreachableError
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Engine, Preset
from shared.wire.codes import Refusal
from store_agent.evaluation import study
from store_agent.evaluation.baselines import BASELINES
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.evaluation.page import render
from store_agent.evaluation.results import Outcome
from store_agent.evaluation.split import split
from store_agent.partnership.refusals import RefusedError
from tests.unit.evaluation.shop import BRIEF, Collator, evaluated, orders_of, shop

ORDERS = shop()
QUESTIONS = split(ORDERS, EvaluationOptions()).questions


@pytest.fixture(scope="module")
def full():
    collator = Collator()
    return evaluated(ORDERS, collator), collator.jobs


def hidden_among(orders):
    """How many hidden purchases are in `orders`, whose catalog may have been cut."""
    rows, columns = orders.purchases.nonzero()
    hidden = set(zip(QUESTIONS.customers, ORDERS.item_ids[QUESTIONS.items], strict=True))
    return len(hidden & set(zip(rows, orders.item_ids[columns], strict=True)))


def test_no_job_holds_a_hidden_purchase_or_its_time(full):
    _, jobs = full
    assert len(jobs) == 12 and hidden_among(ORDERS) == len(QUESTIONS)
    for orders, _, _ in jobs:
        assert hidden_among(orders) == 0
        items = np.searchsorted(ORDERS.item_ids, orders.item_ids)[orders.purchases.indices]
        assert list(orders.first_times) == list(1000 + items)
        assert orders.purchases.indices.dtype == np.int32 and orders.purchases.has_sorted_indices


def training_inputs(orders, monkeypatch):
    """Every matrix that a training or a tuning is handed, at the collator or at the store."""
    collator, matrices = Collator(), []

    def spy(train):
        def spying(purchases, *arguments, **keywords):
            matrices.append(purchases)
            return train(purchases, *arguments, **keywords)

        return spying

    with monkeypatch.context() as patch:
        patch.setattr(study, "train_alone", spy(study.train_alone))
        for name, baseline in BASELINES.items():
            patch.setitem(BASELINES, name, replace(baseline, build=spy(baseline.build)))
        evaluated(orders, collator, quick=True, hold_out=Hide.LATEST)
    return [matrix.toarray().tolist() for matrix in matrices + [job[0].purchases for job in collator.jobs]]


def tells_shops_apart(monkeypatch):
    """Two shops share a past, but their latest purchases are of one new item or of three."""
    past = shop(customers=30, items=12).purchases.toarray()
    one, other = (orders_of(np.hstack([past, np.tile(np.eye(new), (30 // new, 1))])) for new in (1, 3))
    return training_inputs(one, monkeypatch) != training_inputs(other, monkeypatch)


def test_no_training_or_tuning_depends_on_what_was_hidden(monkeypatch):
    assert not tells_shops_apart(monkeypatch)


@pytest.mark.parametrize(
    ("step", "leaky"),
    [
        ("split", lambda orders, options: replace(split(orders, options), visible=orders)),
        ("sold_only", lambda orders: (orders, np.ones(len(orders.item_ids), bool))),
    ],
)
def test_a_planted_leak_is_caught(monkeypatch, step, leaky):
    monkeypatch.setattr(study, step, leaky)
    assert tells_shops_apart(monkeypatch)


def test_a_collator_that_memorises_its_upload_does_no_better_than_chance():
    class Memorising(Collator):
        def factors(self, orders, placebo):
            return orders.purchases.toarray(), np.eye(len(orders.item_ids))

    result = evaluated(ORDERS, Memorising(), quick=True)
    assert result.models["joined"].metrics["mpr"].value == pytest.approx(0.5, abs=0.01)
    assert result.verdict.outcome == Outcome.HURTS


def test_browsing_that_knows_tastes_helps_and_most_of_all_for_cold_customers(full):
    result, _ = full
    assert result.verdict.outcome == Outcome.HELPS
    assert result.by_purchases[0].label == "0"
    assert max(result.by_purchases[:3], key=lambda group: group.gain.value) is result.by_purchases[0]


def test_a_gain_that_the_placebo_shares_is_not_credited_to_browsing():
    class JustBetter(Collator):
        def factors(self, orders, placebo):
            return super().factors(orders, placebo=False)

    result = evaluated(ORDERS, JustBetter(), quick=True)
    assert result.models[result.best_store_only].gain.low > 0
    assert result.verdict.outcome == Outcome.DOES_NOT_HELP


def test_no_weight_on_browsing_is_no_help():
    assert (
        evaluated(ORDERS, Collator(settings=Settings()), quick=True).verdict.outcome == Outcome.DOES_NOT_HELP
    )


def test_the_headline_leaves_out_cold_customers(full):
    result, _ = full
    counts, (cold, *warm) = result.counts, result.by_purchases
    assert counts.test_customers == np.count_nonzero(np.diff(ORDERS.purchases.indptr) >= 2)
    assert (counts.cold_customers, counts.purchases) == (cold.customers, ORDERS.purchases.nnz)
    for groups in (warm, result.by_popularity):
        assert sum(group.customers for group in groups) == counts.test_customers
        for name, model in result.models.items():
            mean = np.average([g.mpr[name].value for g in groups], weights=[g.customers for g in groups])
            assert mean == pytest.approx(model.metrics["mpr"].value, abs=1e-5)


def test_the_rival_is_the_best_model_that_the_store_can_run_alone(full):
    result, _ = full
    mpr = {name: model.metrics["mpr"].value for name, model in result.models.items()}
    assert mpr.keys() == {"joined", "placebo", "alone", *BASELINES}
    assert mpr[result.best_store_only] == min(mpr[name] for name in ("alone", *BASELINES))


def test_the_store_only_model_stays_our_best_under_the_paper_preset(full):
    plain = evaluated(
        ORDERS, training=replace(BRIEF, preset=Preset.PAPER, engine=Engine.IMPLICIT), quick=True
    )
    assert plain.models["alone"] == full[0].models["alone"]


def test_the_sweeps_reuse_the_tuned_settings(full):
    result, jobs = full
    assert [job[1:] for job in jobs] == [(None, False), (None, True)] + [(Collator().settings, False)] * 10
    assert (result.exchange.jobs, result.exchange.traffic["UploadPart"].size) == (12, 60_000)


def test_the_coverage_curve_has_seven_thresholds(full):
    result, jobs = full
    assert len(result.curves.coverage) == 7
    for point, (orders, _, _) in zip(result.curves.coverage[-2::-1], jobs[2:8], strict=True):
        assert orders.purchases.sum(axis=0).min() >= point.least_buyers
        assert point.share == len(orders.item_ids) / len(ORDERS.item_ids)
        assert point.customers < result.counts.test_customers and point.mpr["joined"].value < 0.25
    assert result.curves.coverage[-1].mpr["joined"] == result.models["joined"].metrics["mpr"]


def test_the_store_only_model_learns_along_the_learning_curve(full):
    result, jobs = full
    curve = result.curves.learning
    shares = [orders.purchases.nnz / jobs[0][0].purchases.nnz for orders, _, _ in jobs[:7:-1]]
    assert [point.share for point in curve] == pytest.approx([*shares, 1], abs=0.002)
    assert curve[0].mpr["alone"].low > curve[-1].mpr["alone"].high


@pytest.mark.parametrize("failure", [RefusedError(Refusal.DISK_FULL), UnreachableError("No answer.")])
def test_a_refusal_during_the_sweeps_loses_nothing_already_measured(failure):
    class Tiring(Collator):
        def factors(self, orders, placebo):
            if len(self.jobs) > 4:
                raise failure
            return super().factors(orders, placebo)

    result = evaluated(ORDERS, Tiring())
    assert (len(result.curves.coverage), result.verdict.outcome) == (3, Outcome.HELPS)
    assert result.curves.cut_short == str(failure) and "The curves are incomplete" in render(result)


def test_options_that_the_collator_refuses_start_no_training_at_the_store(monkeypatch):
    class Refusing(Collator):
        def factors(self, orders, placebo):
            time.sleep(0.2)
            raise RefusedError(Refusal.MAX_FACTORS)

    started = []
    monkeypatch.setattr(study, "train_alone", lambda *given, **named: started.append(given))
    with pytest.raises(RefusedError):
        evaluated(ORDERS, Refusing())
    assert not started


def test_samples_show_what_was_really_hidden(full):
    lists = {
        (tuple(ORDERS.item_ids[row.nonzero()[0][:5]]), ORDERS.item_ids[item])
        for row, item in zip(QUESTIONS.owned.toarray(), QUESTIONS.items, strict=True)
    }
    assert len(full[0].samples) == 3
    for sample in full[0].samples:
        assert (sample.bought, sample.hidden) in lists
        assert (sample.hidden in sample.lists["joined"]) == (sample.places["joined"] <= 5)
        assert not set(sample.bought) & set(sample.lists["joined"])


def test_no_customer_is_named_in_the_page_or_the_json(full):
    for text in (render(full[0]), full[0].to_json()):
        assert "sku-0" in text and not any(customer in text for customer in ORDERS.customer_ids)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dense", [[[1, 1]], np.ones((4, 3)), [[1, 1, 0], [0, 0, 0], [0, 0, 1], [1, 0, 0]]])
def test_a_tiny_shop_is_told_that_there_is_too_little_data(dense):
    result = evaluated(orders_of(dense))
    assert json.loads(result.to_json())["verdict"]["outcome"] == "too-little-data"
    assert "Too few customers to draw" in render(result)
