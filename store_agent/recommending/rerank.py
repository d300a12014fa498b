"""Personalised search: the results of the shop's own engine, in a better order for one visitor."""

import math
from collections.abc import Iterable
from itertools import chain

import numpy as np

from shared.arrays import Flags, Floats, Integers
from shared.errors import LimitError
from store_agent.model.contents import Model
from store_agent.ranking.queries import NO_ITEMS
from store_agent.recommending.answers import Basis, Ranking, Scored, item_details
from store_agent.recommending.filtering import find_items, identify
from store_agent.recommending.options import DEFAULT_SEARCH, SearchOptions, listed

MAX_RESULTS = 1000
FULL_PROMOTION = 4.0
"""What `promote=1` adds to a score, in standard deviations of the results' scores."""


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
    """Reorder the results of the shop's search engine for one visitor.

    `results` are in the engine's order. `session` holds the items seen in this visit, `clicked` and
    `rejected` the feedback on this search, and `chosen` what the visitor picked from earlier searches.
    With z for a standard score,

        score = (1 - personal) z(-log rank) + personal z(match) + promotion

    An item that the model lacks has an average match. Rejected results come last.
    """
    ids = list(dict.fromkeys(listed(results)))
    if len(ids) > MAX_RESULTS:
        raise LimitError(f"A search may have at most {MAX_RESULTS:,} results. Send only the first of them.")
    items = np.array([-1 if (item := model.find_item(raw)) is None else item for raw in ids], np.int32)
    known = items >= 0
    visitor = identify(model, customer)
    rejected, chosen = listed(rejected), listed(chosen)
    (seen, liked, disliked, picked), unknown_feedback = zip(
        *(find_items(model, given) for given in (session, clicked, rejected, chosen)), strict=True
    )

    scores = _standardise(-np.log(np.arange(1.0, len(ids) + 1)))
    scorer, row = visitor.scorer, visitor.row
    matches = scorer.search_scores(
        items[known], row, seen, liked, disliked, options.recency, options.half_life_days
    )
    if matches is not None:
        scores *= 1 - options.personal
        scores[known] += options.personal * _standardise(matches)
    familiar = _among(ids, items, chosen, np.append(visitor.bought, picked))
    scores += FULL_PROMOTION * options.promote * familiar

    order: Integers = np.argsort(-scores, kind="stable")
    if options.diversity:
        order = _diversify(scores, scorer.directions[items] * known[:, None], options.diversity)
    if rejected:
        order = order[np.argsort(_among(ids, items, rejected, disliked)[order], kind="stable")]

    # Under the engine's own IDs, so that the shop can tell two variants of one item apart.
    details = model.derived(item_details)
    ranked = [
        Scored(ids[at], scores.item(at), *(details(item) if item >= 0 else ()))
        for at, item in zip(order.tolist(), items[order].tolist(), strict=True)
    ]
    basis: Basis = "customer" if row is not None else "engine" if matches is None else "session"
    unknown = dict.fromkeys(chain([ids[at] for at in (~known).nonzero()[0]], *unknown_feedback))
    return Ranking(ranked, basis, visitor.name, list(unknown), None, model.name, visitor.arm)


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
    # On so few values, `mean` and `std` would take several times as long.
    values, count = values.astype(np.float64), max(len(values), 1)
    values -= values.sum() / count
    return values / (math.sqrt((values * values).sum() / count) or 1)


def _among(ids: list[str], items: Integers, given_ids: Iterable[str], given_items: Integers) -> Flags:
    """Which results are among those given. One that the model lacks has no row, so IDs are compared too."""
    names, rows = set(given_ids), set(given_items.tolist())
    return np.array(
        [raw in names or item in rows for raw, item in zip(ids, items.tolist(), strict=True)], bool
    )
