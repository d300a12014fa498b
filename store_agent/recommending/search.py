"""Search of the catalog: the products that match a query, in the order that suits one visitor.

    score = TEXT_WEIGHT * log(BM25 of the query) + the visitor's score for the item + expansion

Expansion is the BM25 of terms from the customer's profile. It changes the order, never what is found.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import chain, zip_longest

import numpy as np

from shared.arrays import Flags, Floats, Integers
from shared.errors import LimitError
from store_agent.model.contents import Model
from store_agent.ranking.queries import NO_ITEMS, Query, Shortlist, union
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import Ranking
from store_agent.recommending.filtering import find_items, identify, select
from store_agent.recommending.options import NO_FILTERS, Filters
from store_agent.recommending.pages import page
from store_agent.searching.index import index_of, plain_words
from store_agent.searching.profiles import customer_profile, strongest_terms
from store_agent.searching.related import follow_ups_of

MAX_WORDS = 32
MAX_RESULTS = 300
"""So many matches are ranked and can be paged through, besides those that the customer has bought."""
TEXT_WEIGHT = 2.0
ADDED_TERMS, EXPANSION_WEIGHT = 3, 0.1
FOLLOW_UP_EVERY, RESULTS_PER_FOLLOW_UP = 3, 2
"""After each three results of the query itself comes one of a follow-up."""
SCORE_GAP = 1e-3

ItemScores = tuple[Integers, Floats]


@dataclass(slots=True)
class SearchResults(Ranking):
    """A ranking of the products that match a query.

    `terms` are the catalog's words that were searched for, after typing slips were corrected. `added_terms`
    came from the customer's profile. `related` are the searches that people often make next.
    """

    terms: list[str]
    added_terms: list[str]
    related: list[str]


def search(
    model: Model,
    query: str,
    n: int = 10,
    *,
    customer: str | None = None,
    offset: int = 0,
    session: Iterable[str] = (),
    expand: bool = False,
    filters: Filters = NO_FILTERS,
) -> SearchResults:
    """Find products by their title, category, description or ID, and order them for one visitor.

    `session` holds the items seen in this visit. `expand` adds terms from the customer's profile to the
    query. What the customer has bought is found too.
    """
    words = plain_words(query)
    if len(words) > MAX_WORDS:
        raise LimitError(f"A query may have at most {MAX_WORDS} words.")
    visitor, (seen, unknown) = identify(model, customer), find_items(model, session)
    index, scorer = index_of(model), visitor.scorer
    taste = scorer.together(seen, visitor.row) if len(seen) else scorer.visitor(visitor.row)
    rank = partial(_rank, model, visitor.bought, taste, select(model, filters).allowed)

    terms = index.find_all(words)
    items, scores = rank(terms)
    added = NO_ITEMS
    if expand and visitor.row is not None:
        added, expansion = _expand(model, visitor.row, terms, items)
        scores += expansion
    ranked = [(items, scores)]

    follow_ups = {text: rank(index.find_all(plain_words(text))) for text in follow_ups_of(model, words)}
    related = [text for text, (found, _) in follow_ups.items() if len(found)]
    if related:
        ranked = _interleave((items, scores), [follow_ups[text] for text in related])
    if (named := model.find_item(query)) is not None:
        ranked.append((np.array([named]), np.array([scores.max(initial=0) + 1])))

    filters = replace(filters, variety=False)  # a query asks for one kind of product
    found = page(visitor, Shortlist("customer", *_merge(ranked)), n, offset, filters, unknown=unknown)
    if visitor.row is None:
        found.basis = "session" if len(seen) else "engine"
    return SearchResults(
        **{field.name: getattr(found, field.name) for field in fields(found)},
        terms=[index.words[term] for term in terms],
        added_terms=[index.words[term] for term in added.tolist()],
        related=related,
    )


def _rank(model: Model, bought: Integers, taste: Query, allowed: Flags, terms: list[int]) -> ItemScores:
    """The sorted items that match best, and their scores."""
    items, relevance = index_of(model).best_matches(terms, allowed)
    text, popularity = TEXT_WEIGHT * np.log(relevance), model.derived(_popularity).take(items)
    if len(items) > MAX_RESULTS:
        kept: Integers = items[:-1].searchsorted(bought)
        best = np.argpartition(text + popularity, -MAX_RESULTS)[-MAX_RESULTS:]
        kept = union(kept[items[kept] == bought], best)
        items, text, popularity = items[kept], text[kept], popularity[kept]
    return items, text + (popularity if taste.basis == "popular" else taste.scores(items))


def _popularity(model: Model) -> Floats:
    """Minus the log of each item's rank for a stranger, which by Zipf's law is about its log of sales."""
    scores = scorer_of(model).visitor(None).scores(np.arange(len(model.item_ids), dtype=np.int32))
    return np.asarray(-np.log(np.sort(-scores).searchsorted(-scores, "right")), np.float32)


def _expand(model: Model, customer: int, terms: list[int], items: Integers) -> tuple[Integers, Floats]:
    """The strongest terms of a profile that tell these results apart, and what they add to each."""
    index, profile = index_of(model), customer_profile(model, customer)
    positions, their_terms, weights = index.terms_of(items)
    counts = np.bincount(their_terms, minlength=len(profile))
    profile[(counts == 0) | (counts == len(items))] = profile[terms] = 0
    added = strongest_terms(index, profile, ADDED_TERMS)
    return added, EXPANSION_WEIGHT * np.bincount(positions, weights * np.isin(their_terms, added), len(items))


def _interleave(own: ItemScores, follow_ups: list[ItemScores]) -> list[ItemScores]:
    """The query's own results and the follow-ups' best, with scores that make them take turns.

    This is the diversification by follow-up queries of Radlinski and Dumais (SIGIR 2006).
    """
    items, scores = _best_first(*own)
    scores = scores - 2 * SCORE_GAP * np.arange(len(items))  # makes room between equal scores
    bests = (_best_first(*found)[0][:RESULTS_PER_FOLLOW_UP] for found in follow_ups)
    mixed = np.array([item for item in chain(*zip_longest(*bests)) if item is not None])
    turns = np.arange(1, len(mixed) + 1)
    above = np.append(0, scores)[np.minimum(FOLLOW_UP_EVERY * turns, len(items))]
    return [(items, scores), (mixed, above - SCORE_GAP * (1 + turns / len(turns)) / 2)]


def _best_first(items: Integers, scores: Floats) -> ItemScores:
    order = np.argsort(-scores, kind="stable")
    return items[order], scores[order]


def _merge(ranked: list[ItemScores]) -> ItemScores:
    """The sorted items of all the lists, each with its best score."""
    if len(ranked) == 1:
        return ranked[0]
    items, scores = _best_first(*map(np.concatenate, zip(*ranked, strict=True)))
    distinct, first = np.unique(items, return_index=True)
    return distinct, scores[first]
