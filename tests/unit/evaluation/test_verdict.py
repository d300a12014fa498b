import pytest

from store_agent.evaluation.results import Estimate, ModelResult, Outcome
from store_agent.evaluation.verdict import judge

CLEAR, NONE, WIDE, LOSS = (0.08, 0.12), (-0.01, 0.02), (-0.02, 0.14), (-0.12, -0.08)


def within(low, high):
    return Estimate((low + high) / 2, low, high)


def model(gain, recall=0.1, lead=NONE):
    metrics = {"mpr": within(0.2, 0.3), "recall": within(recall, recall)}
    return ModelResult("", {}, metrics, {"recall": within(*lead)}, within(*gain))


def verdict(store, placebo, customers=1000, browsing_used=True, **others):
    models = {"joined": model((0, 0)), "placebo": model(placebo), "alone": model(store), **others}
    return judge(models, "alone", customers, 20, browsing_used=browsing_used)


@pytest.mark.parametrize(
    ("store", "placebo", "outcome", "words"),
    [
        (CLEAR, CLEAR, Outcome.HELPS, "helps: what customers buy ranks 10.0% nearer the top"),
        (CLEAR, NONE, Outcome.DOES_NOT_HELP, "cannot be credited to browsing"),
        (CLEAR, LOSS, Outcome.DOES_NOT_HELP, "cannot be credited to browsing"),
        (CLEAR, WIDE, Outcome.TOO_LITTLE_DATA, "between -2.0% and 14.0%"),
        (NONE, CLEAR, Outcome.DOES_NOT_HELP, "between -1.0% and 2.0%"),
        ((0, 0.03), CLEAR, Outcome.DOES_NOT_HELP, "there may be none"),
        (WIDE, CLEAR, Outcome.TOO_LITTLE_DATA, "too little data"),
        (LOSS, CLEAR, Outcome.HURTS, "does not help: what customers buy ranks 10.0% further down"),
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


def test_a_worse_top_of_the_list_is_owned_up_to_whichever_model_shows_it():
    found = verdict(CLEAR, CLEAR, popularity=model(CLEAR, recall=0.2, lead=LOSS))
    assert found.explanation[-1].endswith("at best 20.0% without: a real loss.")
