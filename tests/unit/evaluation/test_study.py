import json
import time
from dataclasses import replace

import numpy as np
import pytest

from shared.errors import UnreachableError
from shared.modes import Release
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Engine, Preset
from shared.utc import format_utc
from shared.wire.codes import Refusal
from store_agent.evaluation import contestants, curves, study
from store_agent.evaluation.baselines import BASELINES
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.evaluation.page import render
from store_agent.evaluation.results import Outcome
from store_agent.evaluation.split import select, split
from store_agent.orders.history import Purchases
from store_agent.partnership.refusals import RefusedError
from tests.unit.evaluation.shop import BRIEF, Collator, dated_shop, evaluated, orders_from, orders_of, shop

ORDERS = shop()
QUESTIONS = split(ORDERS, EvaluationOptions(Hide.RANDOM)).questions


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
    """All that a training or a tuning is handed, at the collator or at the store."""
    collator, inputs = Collator(), []

    def spy(train):
        def spying(given, *arguments, **keywords):
            inputs.append(given)
            return train(given, *arguments, **keywords)

        return spying

    with monkeypatch.context() as patch:
        patch.setattr(contestants, "assemble_model", spy(contestants.assemble_model))
        for name, baseline in BASELINES.items():
            patch.setitem(BASELINES, name, replace(baseline, build=spy(baseline.build)))
        evaluated(orders, collator, quick=True, hold_out=Hide.LATEST)
    return sorted(
        repr([given.purchases.toarray().tolist(), given.lines.time.tolist()])
        if hasattr(given, "lines")
        else repr(given.toarray().tolist())
        for given in inputs + [job[0] for job in collator.jobs]
    )


def tells_shops_apart(monkeypatch):
    """Two shops share a past. Their latest orders are of one new item or of three, and by other newcomers."""
    past, shops = dated_shop(customers=30, items=12).lines[:108], []
    for new in (1, 3):
        later = np.arange(12) * new, 12 + np.arange(12) % new, np.full(12, past.time[-1] + 1)
        lines = Purchases.of(*np.c_[[past.customer, past.item, past.time], later])
        shops.append(training_inputs(orders_from(lines, (40, 15)), monkeypatch))
    return shops[0] != shops[1]


def test_no_training_or_tuning_depends_on_what_was_hidden(monkeypatch):
    assert not tells_shops_apart(monkeypatch)


def split_with_later_orders(orders, options):
    test = split(orders, options)
    earlier = np.isin(orders.customer_ids, test.visible.customer_ids)
    return replace(test, visible=select(orders, customers=earlier, items=orders.sold))


@pytest.mark.parametrize(
    ("step", "leaky"),
    [
        ("split", split_with_later_orders),
        ("sold_only", lambda orders: (orders, np.ones(len(orders.item_ids), bool))),
    ],
)
def test_a_planted_leak_is_caught(monkeypatch, step, leaky):
    monkeypatch.setattr(study, step, leaky)
    monkeypatch.setattr(study, "_with_repeats", lambda *_: {})  # it makes its own split, without the leak
    assert tells_shops_apart(monkeypatch)


@pytest.fixture(scope="module")
def dated():
    collator = Collator()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curves, "COVERAGES", (0.5,))
        patch.setattr(curves, "HISTORY_SHARES", (0.25,))
        orders = dated_shop(titles=["Red mug", "Blue vase"])
        return evaluated(orders, collator, hold_out=Hide.AUTO), collator


def test_by_date_no_job_holds_a_later_order_and_each_names_its_cut(dated):
    result, collator = dated
    assert (result.options.hold_out, format_utc(max(collator.cuts))) == (Hide.LATEST, result.cut)
    for (orders, _, _), cut in zip(collator.jobs, collator.cuts, strict=True):
        assert orders.lines.time.max() < cut
    assert len(result.curves.coverage) == len(result.curves.learning) == 2


def test_by_date_the_rivals_know_what_is_selling_and_what_is_bought_again(dated):
    result, _ = dated
    assert result.models.keys() == {"joined", "placebo", "alone", "recent", "search", *BASELINES}
    assert result.models["recent"].metrics["ndcg"].value > result.models["popularity"].metrics["ndcg"].value
    found = {name: model.metrics["found"].value for name, model in result.with_repeats.items()}
    assert (
        found.keys() == {"joined", "placebo", "alone", "recent", "again"} and found["again"] > found["recent"]
    )


def test_the_verdict_owns_up_to_later_browsing_only_under_cohorts(dated):
    assert study.LATER_BROWSING in render(dated[0])
    exact = evaluated(dated_shop(150), Collator(release=Release.EXACT), hold_out=Hide.AUTO, quick=True)
    assert study.LATER_BROWSING not in render(exact)


def test_hidden_ratings_are_predicted_beside_the_neighbour_methods(dated, full):
    errors = {name: each.rmse.value for name, each in dated[0].ratings.items()}
    assert errors["alone"] < errors["user_neighbours"] and errors["alone"] < errors["item_neighbours"]
    assert errors["average"] == pytest.approx(0.96, abs=0.1) and not full[0].ratings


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
    found = {name: model.metrics["found"].value for name, model in result.models.items()}
    assert found.keys() == {"joined", "placebo", "alone", *BASELINES}
    assert found[result.best_store_only] == max(found[name] for name in ("alone", *BASELINES))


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
    monkeypatch.setattr(contestants, "fit_alone", lambda *given, **named: started.append(given))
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
        assert (
            (sample.hidden in sample.lists["joined"])
            == (sample.places["joined"] <= 5)
            == any(sample.found["joined"])
        )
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
