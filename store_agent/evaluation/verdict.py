"""The finding, in a shopkeeper's words. It rests on the hidden purchases that the lists held."""

from store_agent.estimate import Estimate
from store_agent.evaluation.results import ALONE, JOINED, PLACEBO, ModelResult, Outcome, Verdict

MIN_CUSTOMERS = 100
"""With fewer test customers, a bootstrap interval is not to be trusted."""

WORTHWHILE_GAIN = 0.05
"""A model "does not help" only once the interval rules out that it finds this share more."""

EXPERIMENT = "Run `store-agent experiment start` to see whether it also sells more."
WITHOUT_BROWSING = (
    "Use `store-agent train --alone`, which shares nothing. Test again when you have more orders."
)
SIMPLE_LIST = "A simple list serves you as well for now. Test again when you have more orders."
MORE_DATA = "Test again with a longer order history, or with a higher `--test-customers`."


def judge(
    models: dict[str, ModelResult], best: str, customers: int, k: int, *, browsing_used: bool = True
) -> Verdict:
    """Browsing helps only if its lists surely beat those of the best store-only model and of the placebo.

    Without a joined model, the question is whether Sidelight's own lists beat the best baseline's.
    """
    joined = JOINED in models
    subject = "browsing" if joined else "Sidelight"
    too_little = f"There is too little data to tell whether {subject} helps."
    if customers < MIN_CUSTOMERS:
        reason = f"A verdict needs {MIN_CUSTOMERS} customers to test, and these orders have {customers}."
        return Verdict(Outcome.TOO_LITTLE_DATA, too_little, (reason,), MORE_DATA)

    rivals = [models[best], *([models[PLACEBO]] if joined else [])]
    gains = [rival.differences["found"] for rival in rivals]
    gain, no_help = gains[0], f"{subject.capitalize()} does not help"
    reason = f"Allowing for chance, the gain is {_between(gain)}"
    if not browsing_used:
        outcome, headline = Outcome.DOES_NOT_HELP, "Browsing does not help on this data."
        reason = (
            "Training found no sure gain from browsing and switched it off, so any difference here is not "
            "owed to browsing. A gain too small to show in this many orders is still possible."
        )
    elif all(each.low > 0 for each in gains):
        outcome = Outcome.HELPS
        headline = (
            f"{subject.capitalize()} helps: it finds {_count(gain.value)} more purchases per 1,000 customers."
        )
        reason += "."
        if joined:
            reason += f" It also finds {_count(gains[1].value)} more than browsing shuffled between people."
    elif gain.high < 0:
        outcome = Outcome.HURTS
        headline = f"{no_help}: it finds {_count(-gain.value)} fewer purchases per 1,000 customers."
        reason = "That loss is more than chance explains."
    else:
        bars = [WORTHWHILE_GAIN * rival.metrics["found"].value for rival in rivals]
        if any(each.high < bar for each, bar in zip(gains, bars, strict=True)):
            outcome, headline = Outcome.DOES_NOT_HELP, f"{no_help} by enough to measure."
        else:
            outcome, headline = Outcome.TOO_LITTLE_DATA, too_little
        reason += ", so there may be none."
        if gain.low > 0:
            reason = (
                "Browsing shuffled between people may do as well, so the difference cannot be credited to "
                f"browsing. Against it, the gain is {_between(gains[1])}."
            )

    ours, theirs = (models[name].metrics["found"].value for name in (JOINED if joined else ALONE, best))
    figures = (
        f"For each of {customers:,} customers we made a list of {k} products that were new to them, and "
        f"counted how many they really bought. Per 1,000 customers, that was {_count(ours)} with "
        f"{subject}, and {_count(theirs)} with the best method without it, “{models[best].label}”."
    )
    advice = {Outcome.HELPS: EXPERIMENT, Outcome.TOO_LITTLE_DATA: MORE_DATA}
    return Verdict(
        outcome, headline, (figures, reason), advice.get(outcome, WITHOUT_BROWSING if joined else SIMPLE_LIST)
    )


def _count(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 10 else f"{number:.1f}"


def _between(gain: Estimate) -> str:
    return f"between {_count(gain.low)} and {_count(gain.high)}"
