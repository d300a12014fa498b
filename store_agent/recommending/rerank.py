"""Personalised search: the results of the shop's own engine, in a better order for one visitor."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from shared.arrays import NO_TIME, Flags, Floats, Integers
from shared.conditions import DAY
from shared.errors import LimitError
from store_agent.model import ragged
from store_agent.model.contents import Model
from store_agent.recommending.answers import Basis, Ranking, Scored
from store_agent.recommending.naming import NO_ITEMS, find_items
from store_agent.recommending.options import DEFAULT_SEARCH, SearchOptions, listed

MAX_RESULTS = 1000
CLICKED_WEIGHT = 0.75
REJECTED_WEIGHT = 0.15
FULL_PROMOTION = 4.0
"""In standard deviations of the results' scores."""


def rerank(
    model: Model,
    results: Iterable[str],
    customer: str | None = None,
    *,
    session: Iterable[str] = (),
    clicked: Iterable[str] = (),
    rejected: Iterable[str] = (),
    chosen: Iterable[str] = (),
    options: SearchOptions = DEFAULT_SEARCH,
) -> Ranking:
    """Every distinct one of `results`, which are in the engine's order, reranked.

    `session` holds the items seen in this visit, `clicked` and `rejected` the feedback on this search,
    and `chosen` what the visitor picked from earlier searches. With z for a standard score,

        score = (1 - personal) z(-log rank) + personal z(profile . item) + promotion

    An item that the model lacks has an average match. Rejected results come last.
    """
    ids = list(dict.fromkeys(listed(results)))
    if len(ids) > MAX_RESULTS:
        raise LimitError(f"A search may have at most {MAX_RESULTS:,} results. Send only the first of them.")
    items = np.array([-1 if (item := model.find_item(raw)) is None else item for raw in ids], np.int32)
    known = items >= 0
    number = None if customer is None else model.find_customer(customer)
    rejected, chosen = listed(rejected), listed(chosen)
    (seen, liked, disliked, picked), strangers = zip(
        *(find_items(model, given) for given in (session, clicked, rejected, chosen)), strict=True
    )

    scores = _standardise(-np.log(np.arange(1.0, len(ids) + 1)))
    profile = _profile(model, number, seen, liked, disliked, options)
    if profile is not None:
        scores *= 1 - options.personal
        scores[known] += options.personal * _standardise(model.item_factors[items[known]] @ profile)
    bought = NO_ITEMS if number is None else model.purchases_of(number)
    scores += FULL_PROMOTION * options.promote * (np.isin(items, [*bought, *picked]) | _named(ids, chosen))

    order: Integers = np.argsort(-scores, kind="stable")
    if options.diversity:
        order = _diversify(scores, model.likeness.factors[items] * known[:, None], options.diversity)
    sunk = np.isin(items, disliked) | _named(ids, rejected)
    order = order[np.argsort(sunk[order], kind="stable")]

    # Under the engine's own IDs, so that the shop can tell two variants of one item apart.
    ranked = [
        Scored(ids[at], scores.item(at), *((model.titles[item], model.links[item]) if item >= 0 else ()))
        for at, item in zip(order.tolist(), items[order].tolist(), strict=True)
    ]
    unknown = [raw for raw, is_known in zip(ids, known, strict=True) if not is_known]
    basis: Basis = "customer" if number is not None else "engine" if profile is None else "session"
    name = None if number is None else model.customer_ids.item(number)
    return Ranking(ranked, basis, name, list(dict.fromkeys(chain(unknown, *strangers))), None)


def _profile(
    model: Model,
    customer: int | None,
    seen: Integers,
    liked: Integers,
    disliked: Integers,
    options: SearchOptions,
) -> Floats | None:
    """Rocchio's formula (1971) over rows: the mixed profile, plus the clicked, less the rejected."""
    rows = [] if customer is None else [_long_term(model, customer, options.half_life_days)]
    if not (rows or len(seen) or len(liked) or len(disliked)):
        return None
    fold = model.folding
    if len(seen):
        rows.append(fold.row(seen))
    mixed = (1 - options.recency) * rows[0] + options.recency * rows[-1] if rows else fold.origin
    return np.asarray(mixed + CLICKED_WEIGHT * fold.taste(liked) - REJECTED_WEIGHT * fold.taste(disliked))


def _long_term(model: Model, customer: int, half_life_days: float) -> Floats:
    """The trained row, with the part that purchases explain folded in again under decay."""
    trained: Floats = model.customer_factors[customer]
    bought = model.purchases_of(customer)
    times = model.purchase_times[ragged.span(model.purchase_starts, customer)]
    dated = times != NO_TIME
    if not half_life_days or not dated.any():
        return trained
    # Fold-in reads only the ratios of weights, so ages may count from the latest purchase.
    ages = (float(times.max()) - np.where(dated, times, times[dated].min())) / DAY
    weights = 0.5 ** (ages / max(half_life_days, 1 / DAY))
    return trained + model.folding.taste(bought, weights) - model.folding.taste(bought)


def _diversify(scores: Floats, directions: Floats, diversity: float) -> Integers:
    """Maximal marginal relevance (Carbonell and Goldstein 1998), with scores scaled to run from 0 to 1."""
    if not len(scores):
        return NO_ITEMS
    relevance = (scores - scores.min()) / (np.ptp(scores) or 1)
    order, closest = [int(scores.argmax())], np.zeros(len(scores))
    for _ in range(len(scores) - 1):
        np.maximum(closest, directions @ directions[order[-1]], out=closest)
        closest[order[-1]] = np.inf
        order.append(int(((1 - diversity) * relevance - diversity * closest).argmax()))
    return np.array(order)


def _standardise(values: Floats) -> Floats:
    values = values.astype(np.float64)
    return (values - values.mean()) / (values.std() or 1) if len(values) else values


def _named(ids: list[str], given: Iterable[str]) -> Flags:
    """Feedback must also hold for results that the model lacks, which have no row to compare."""
    names = set(given)
    return np.array([raw in names for raw in ids], bool)
