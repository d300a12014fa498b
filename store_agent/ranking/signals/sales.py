"""Features of items, and of purchases that may be repeated, from when and how often things sold."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Floats
from shared.conditions import DAY
from store_agent.ranking.signals.past import MAX_AGE, Past, faded

YEAR = 364 * DAY
"""Whole weeks, so that weekdays fall alike."""
TICKS = 30
"""Parts of a period, of which the steadiness of sales counts those with any sale."""


def item_features(past: Past, terms: csr_array) -> dict[str, Floats]:
    """What predicts an item's next sales. Counts are logarithms, so a difference of two is a trend."""
    ages, items = past.line_ages, past.shape[1]
    first_time = np.ones(len(ages), bool)
    first_time[past.known] = False
    first_time[past.first_lines] = True
    buyers = {
        half_life: past.per_item(faded(ages, half_life) * first_time) for half_life in (0.03, 0.1, 0.3, 1, 4)
    }
    features = {
        f"new buyers {life:g}": np.log(count + (0.1 if life < 0.3 else 0.3)) for life, count in buyers.items()
    }
    # A fall, as after a holiday, lasts more often than a rise does.
    for name, latest, usual in (("fall", buyers[0.1], buyers[1]), ("sudden fall", buyers[0.03], buyers[0.3])):
        features[name] = (-_lift(usual, latest, 1)).clip(max=0)
    features["buyers"] = np.log(past.per_item(first_time) + 0.3)
    sales = {half_life: past.per_item(faded(ages, half_life)) for half_life in (0.15, 1)}
    features |= {f"sales {half_life:g}": np.log(count + 0.3) for half_life, count in sales.items()}

    # A holiday's burst fills few ticks, however much it sells.
    ticks = np.sort((ages * TICKS).astype(np.int64) * items + past.lines.item)
    ticks, ticked = np.divmod(ticks[np.diff(ticks, prepend=-1) != 0], items)
    for half_life in (0.3, 2):
        features[f"steadiness {half_life:g}"] = np.log(
            np.bincount(ticked, faded(ticks / TICKS, half_life), items) + 0.3
        )

    first_sale, last_sale = past.first_sales, np.full(items, 30, np.float32)
    np.minimum.at(last_sale, past.lines.item, ages)
    features["youth"] = faded(first_sale, 0.5)
    features["age"] = np.log(first_sale + 0.05)
    features["silence"] = np.log(last_sale + 0.02)
    # The sales that its earlier pace would have brought since the last. Many mean that it is over.
    pace = np.bincount(ticked, minlength=items) / ((first_sale - last_sale).clip(0) + 0.5)
    features["missed sales"] = np.log1p((pace * last_sale - 2).clip(0))

    sizes, weights = np.log(past.sizes[past.customers]), faded(past.first_ages, 1)
    sizes -= sizes.mean()
    features["buyers' activity"] = np.bincount(past.items, sizes * weights, items) / (
        np.bincount(past.items, weights, items) + 2
    )

    # Only those who lack an item can buy it for the first time, so each of them is likelier to.
    appetites = past.per_customer(weights) ** 0.7
    owners = np.bincount(past.items, appetites[past.customers], items) / (appetites.sum() or 1)
    features["saturation"] = -np.log1p(-owners.clip(max=0.95))

    has_term, term_shares = terms.sign().T, terms.power(2)
    features["trend of words"] = term_shares @ _lift(has_term @ sales[0.15], has_term @ sales[1], 10)
    # How sales changed a year ago, from the weeks like our latest to the period that followed them.
    beyond = ages - YEAR / past.clock.period
    before = past.per_item(faded(beyond.clip(0), 0.3) * (beyond >= 0))
    after = past.per_item((beyond < 0) & (beyond > -1))
    seen = float(before.sum() > 0.05 * after.sum() > 0)
    features["season"] = seen * _lift(after, before, 3) * (first_sale > YEAR / past.clock.period)
    features["season of words"] = seen * (term_shares @ _lift(has_term @ after, has_term @ before, 20))
    return features


def repeat_features(past: Past) -> Iterator[tuple[str, Floats]]:
    """What predicts that a purchase is made again. The features come one at a time, since each is large."""
    since, customers, items = past.orders_since, past.customers, past.items
    for half_life in (0.3, 1, 4):
        yield f"own {half_life:g}", np.log(past.per_purchase(faded(past.line_ages, half_life)) + 0.05)
    for half_life in (3, 15):
        yield f"in {half_life} orders", np.log(past.per_purchase(faded(since, half_life)) + 0.05)
    a_year_on = YEAR / past.clock.period - past.line_ages
    yield "a year ago", np.log1p(past.per_purchase((a_year_on > -0.2) & (a_year_on < 1)))

    repeated, repeats, chances = past.counts > 1, np.log(past.counts), np.log1p(since[past.first_lines])
    yield "owned", np.ones(len(items))
    yield "times bought", repeats
    yield "bought once", 1.0 - repeated
    yield "wait", np.log(past.last_ages.clip(max=MAX_AGE) + 0.1)
    yield "just bought", faded(past.last_ages, 0.1)
    yield "orders since", np.log1p(since[past.last_lines])
    yield "orders since first", chances

    interval = (past.first_ages - past.last_ages) / np.maximum(past.counts - 1, 1)
    overdue = np.log((past.last_ages + 0.1) / (interval + 0.1)) * repeated
    yield "interval", np.log(interval + 0.1) * repeated
    yield "overdue", overdue.clip(0)
    yield "not yet due", (-overdue).clip(0)

    # How often an item is bought again, against what its buyers' later orders lead one to expect.
    expected, shape = chances * repeats.sum() / (chances.sum() or 1), past.shape[1]
    habit = np.log((np.bincount(items, repeats, shape) + 1) / (np.bincount(items, expected, shape) + 1))
    loyalty = np.log((past.per_customer(repeats) + 1) / (past.per_customer(expected) + 1))
    yield "item's repeats", habit[items]
    yield "item's repeats if once", habit[items] * ~repeated
    yield "customer's repeats", loyalty[customers]
    yield "customer's items", np.log(past.sizes[customers])
    yield "customer's absence", np.log(past.absences[customers] + 0.1)


def _lift(counts: Floats, usual: Floats, prior: float) -> Floats:
    """The logarithm of each count's share over its usual share, drawn towards 0 where counts are small."""
    return np.asarray(np.log((counts * usual.sum() / (counts.sum() or 1) + prior) / (usual + prior)))
