"""The finding, in a shopkeeper's words."""

from store_agent.evaluation.results import JOINED, PLACEBO, Estimate, ModelResult, Outcome, Verdict

MIN_CUSTOMERS = 100
"""With fewer test customers, a bootstrap interval is not to be trusted."""

WORTHWHILE_GAIN = 0.05
"""Browsing "does not help" only once the interval rules out a gain of this size."""

TOO_LITTLE = "There is too little data to tell whether browsing helps."


def judge(
    models: dict[str, ModelResult], best: str, customers: int, k: int, *, browsing_used: bool
) -> Verdict:
    """Browsing helps only if it beats both the best store-only model and the placebo, beyond the interval."""
    joined, rival = models[JOINED], models[best]
    over_store, over_placebo = rival.gain, models[PLACEBO].gain
    if customers < MIN_CUSTOMERS:
        reason = (
            f"A verdict needs {MIN_CUSTOMERS} test customers with two purchases or more, not {customers}."
        )
        return Verdict(Outcome.TOO_LITTLE_DATA, TOO_LITTLE, (reason,))

    if not browsing_used:
        outcome, headline = Outcome.DOES_NOT_HELP, "Browsing does not help on this data."
        reason = (
            "Tuning found no sure gain from browsing and switched it off, so any difference here is not owed "
            "to browsing. A gain too small to show in this many orders is still possible."
        )
    elif min(over_store.low, over_placebo.low) > 0:
        outcome = Outcome.HELPS
        headline = f"Browsing helps: what customers buy ranks {over_store.value:.1%} nearer the top."
        reason = (
            f"Allowing for chance, the gain is {_between(over_store)}. Browsing that was shuffled between "
            f"people does not explain it: the real thing beat it by {over_placebo.value:.1%}."
        )
    elif over_store.high < 0:
        outcome = Outcome.HURTS
        headline = f"Browsing does not help: what customers buy ranks {-over_store.value:.1%} further down."
        reason = "That loss is more than chance explains. Your own orders give the better recommendations."
    elif min(over_store.high, over_placebo.high) < WORTHWHILE_GAIN:
        outcome, headline = Outcome.DOES_NOT_HELP, "Browsing does not help by enough to measure."
        reason = _doubt(over_store, over_placebo)
    else:
        outcome, headline = Outcome.TOO_LITTLE_DATA, TOO_LITTLE
        reason = f"{_doubt(over_store, over_placebo)} More test customers would narrow that range."

    places = (
        f"We hid one purchase from each of {customers:,} customers. With your catalog sorted for each, "
        f"on a scale of 0 (top) to 100, it came at {100 * joined.metrics['mpr'].value:.1f} on average with "
        f"browsing, and at {100 * rival.metrics['mpr'].value:.1f} with the best model of your orders alone."
    )
    return Verdict(outcome, headline, (places, reason, _hits(models, k)))


def _doubt(over_store: Estimate, over_placebo: Estimate) -> str:
    if over_store.low > 0:
        return (
            "Browsing that was shuffled between people may do as well, so the difference cannot be "
            f"credited to browsing. Against it, the gain is {_between(over_placebo)}."
        )
    return f"Allowing for chance, the gain is {_between(over_store)}, so there may be none."


def _hits(models: dict[str, ModelResult], k: int) -> str:
    """MPR can improve while the top of the list, which is all that a shopper sees, gets worse."""
    recall = {name: model.metrics["recall"].value for name, model in models.items()}
    rival = max((name for name in models if name not in (JOINED, PLACEBO)), key=recall.__getitem__)
    change = models[rival].differences["recall"]
    meaning = "a real gain" if change.low > 0 else "a real loss" if change.high < 0 else "too close to call"
    return (
        f"A list of {k} recommendations held the hidden purchase for {recall[JOINED]:.1%} of customers with "
        f"browsing, and for at best {recall[rival]:.1%} without: {meaning}."
    )


def _between(gain: Estimate) -> str:
    return f"between {gain.low:.1%} and {gain.high:.1%}"
