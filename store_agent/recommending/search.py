"""Search of the catalog: the products that match a query, in the order that suits one visitor.

    score = TEXT_WEIGHT * log(BM25 of the query) + the visitor's score for the item + expansion

Expansion is the BM25 of terms from the customer's profile. It changes the order, never what is found.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import chain, zip_longest

import numpy as np

from shared.arrays import Flags, Floats, Integers
from shared.errors import LimitError
from store_agent.model.contents import Model
from store_agent.ranking.queries import NO_ITEMS, Shortlist
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import Ranking
from store_agent.recommending.filtering import Visitor, find_items, identify, select
from store_agent.recommending.options import DEFAULT_SEARCH, NO_FILTERS, Filters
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
    index, allowed = index_of(model), select(model, filters).allowed

    terms = index.find_all(words)
    items, scores = _rank(model, visitor, seen, terms, allowed)
    added = NO_ITEMS
    if expand and visitor.row is not None:
        added, expansion = _expand(model, visitor.row, terms, items)
        scores += expansion
    ranked = [(items, scores)]

    follow_ups = {
        text: _rank(model, visitor, seen, index.find_all(plain_words(text)), allowed)
        for text in follow_ups_of(model, words)
    }
    related = [text for text, (found, _) in follow_ups.items() if len(found)]
    if related:
        ranked.append(_interleave(items, scores, [follow_ups[text] for text in related]))
    if (named := model.find_item(query)) is not None:
        ranked.append((np.array([named]), np.array([scores.max(initial=0) + 1])))

    found = page(visitor, Shortlist("customer", *_merge(ranked)), n, offset, filters, unknown=unknown)
    if visitor.row is None:
        found.basis = "session" if len(seen) else "engine"
    return SearchResults(
        **{field.name: getattr(found, field.name) for field in fields(found)},
        terms=[index.words[term] for term in terms],
        added_terms=[index.words[term] for term in added.tolist()],
        related=related,
    )


def _rank(
    model: Model, visitor: Visitor, seen: Integers, terms: list[int], allowed: Flags
) -> tuple[Integers, Floats]:
    """The sorted items that match best, and their scores."""
    items, relevance = index_of(model).best_matches(terms, allowed)
    text, popularity = TEXT_WEIGHT * np.log(relevance), model.derived(_popularity)[items]
    if len(items) > MAX_RESULTS:
        kept = np.isin(items, visitor.bought, assume_unique=True, kind="table")
        kept[np.argpartition(text + popularity, -MAX_RESULTS)[-MAX_RESULTS:]] = True
        items, text, popularity = items[kept], text[kept], popularity[kept]
    personal = visitor.scorer.search_scores(
        items,
        visitor.row,
        seen,
        recency=DEFAULT_SEARCH.recency,
        half_life_days=DEFAULT_SEARCH.half_life_days,
    )
    return items, text + (popularity if personal is None else personal)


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


def _interleave(
    items: Integers, scores: Floats, follow_ups: list[tuple[Integers, Floats]]
) -> tuple[Integers, Floats]:
    """The follow-ups' best items in turn, with scores that place them among the query's own results.

    This is the diversification of Radlinski and Dumais (SIGIR 2006).
    """
    bests = (
        found[np.argsort(-theirs, kind="stable")[:RESULTS_PER_FOLLOW_UP]] for found, theirs in follow_ups
    )
    mixed = np.array([item for item in chain(*zip_longest(*bests)) if item is not None])
    descending = np.sort(scores)[::-1] if len(items) else np.zeros(1)
    turns = np.arange(1, len(mixed) + 1)
    return mixed, descending[np.minimum(FOLLOW_UP_EVERY * turns, len(descending)) - 1] - 1e-4 * turns


def _merge(ranked: list[tuple[Integers, Floats]]) -> tuple[Integers, Floats]:
    """The sorted items of all the lists, each with its best score."""
    if len(ranked) == 1:
        return ranked[0]
    items, scores = map(np.concatenate, zip(*ranked, strict=True))
    best_first = np.argsort(-scores, kind="stable")
    distinct, first = np.unique(items[best_first], return_index=True)
    return distinct, scores[best_first][first]
