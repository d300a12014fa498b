import pytest

from store_agent.estimate import Estimate
from store_agent.evaluation.results import ModelResult, Outcome
from store_agent.evaluation.verdict import judge

CLEAR, NONE, WIDE, LOSS = (80, 120), (-10, 20), (-20, 140), (-120, -80)


def model(gain, found=1000):
    lead = Estimate(sum(gain) / 2, *gain)
    flattering = Estimate(0.3, 0.2, 0.4)  # a gain in MPR, which no shopper sees
    return ModelResult("", {}, {"found": Estimate(found, found, found)}, {"found": lead}, flattering)


def verdict(store, placebo, customers=1000, browsing_used=True):
    models = {"joined": model((0, 0)), "placebo": model(placebo), "alone": model(store)}
    return judge(models, "alone", customers, 20, browsing_used=browsing_used)


@pytest.mark.parametrize(
    ("store", "placebo", "outcome", "words"),
    [
        (CLEAR, CLEAR, Outcome.HELPS, "helps: it finds 100 more purchases per 1,000 customers"),
        (CLEAR, NONE, Outcome.DOES_NOT_HELP, "cannot be credited to browsing"),
        (CLEAR, LOSS, Outcome.DOES_NOT_HELP, "cannot be credited to browsing"),
        (CLEAR, WIDE, Outcome.TOO_LITTLE_DATA, "between -20 and 140"),
        (NONE, CLEAR, Outcome.DOES_NOT_HELP, "between -10 and 20"),
        ((0, 30), CLEAR, Outcome.DOES_NOT_HELP, "there may be none"),
        (WIDE, CLEAR, Outcome.TOO_LITTLE_DATA, "too little data"),
        (LOSS, CLEAR, Outcome.HURTS, "does not help: it finds 100 fewer purchases"),
    ],
)
def test_browsing_helps_only_if_it_beats_both_rivals(store, placebo, outcome, words):
    found = verdict(store, placebo)
    assert found.outcome == outcome
    assert words in " ".join((found.headline, *found.explanation))


def test_a_handful_of_customers_proves_nothing():
    assert verdict(CLEAR, CLEAR, customers=99).outcome == Outcome.TOO_LITTLE_DATA


def test_a_model_without_browsing_earns_it_no_credit():
    assert verdict(CLEAR, CLEAR, browsing_used=False).outcome == Outcome.DOES_NOT_HELP


def test_each_outcome_has_its_next_step():
    assert "experiment start" in verdict(CLEAR, CLEAR).next_step
    assert "train --alone" in verdict(NONE, CLEAR).next_step
    assert "Test again" in verdict(WIDE, CLEAR).next_step


@pytest.mark.parametrize(("gain", "outcome"), [(CLEAR, "helps"), (NONE, "does-not-help"), (LOSS, "hurts")])
def test_a_store_on_its_own_hears_nothing_of_browsing(gain, outcome):
    found = judge({"alone": model((0, 0)), "recent": model(gain)}, "recent", 1000, 20)
    assert found.outcome == outcome and "rowsing" not in repr(found)
