"""Term profiles: what a customer buys, in the catalog's words (Sugiyama, Hatano and Yoshikawa, WWW 2004)."""

import numpy as np

from shared.arrays import Factors, Floats, Integers
from shared.linalg import unit
from store_agent.model import ragged
from store_agent.model.contents import Model
from store_agent.searching.index import TextIndex, index_of

CHARACTERISTIC_TERMS = 10
SPARSE_ITEMS = 10
"""The profile of a customer with fewer items is filled in from similar customers."""
NEIGHBOURS = 20
MAX_CANDIDATE_NEIGHBOURS = 4000


def term_profile(index: TextIndex, items: Integers) -> Floats:
    """A weight for every term: its mean BM25 weight over these items."""
    _, terms, weights = index.terms_of(items)
    return np.bincount(terms, weights, len(index.item_counts)) / max(len(items), 1)


def customer_profile(model: Model, customer: int) -> Floats:
    """A customer's term profile. Their neighbours stand in for each item short of `SPARSE_ITEMS`."""
    index, own = index_of(model), model.purchases_of(customer)
    profile, own_share = term_profile(index, own), len(own) / SPARSE_ITEMS
    if own_share >= 1 or not model.customer_factors[customer].any():
        return profile
    candidates, rows, centre = model.derived(_neighbourhood)
    likeness = rows @ (model.customer_factors[customer] - centre)
    count = min(NEIGHBOURS, len(candidates) // 10)
    neighbours = candidates[np.argpartition(-likeness, count)[:count]] if count else candidates[:0]
    theirs = model.purchase_items[ragged.take(model.purchase_starts, neighbours)[1]]
    return own_share * profile + (1 - own_share) * term_profile(index, theirs)


def strongest_terms(index: TextIndex, profile: Floats, count: int) -> Integers:
    """The terms with the highest weights, best first. Numbers, and terms of one item alone, are left out."""
    terms = np.flatnonzero((profile > 0) & (index.item_counts > 1))
    found: list[int] = []
    for term in terms[np.argsort(-profile[terms], kind="stable")].tolist():
        if len(found) == count:
            break
        if index.words[term].isalpha():
            found.append(term)
    return np.array(found, np.int64)


def search_by_profile(index: TextIndex, items: Integers) -> Factors:
    """Every item's score when the characteristic terms of `items` are submitted as a query."""
    profile = term_profile(index, items)
    terms = strongest_terms(index, profile, CHARACTERISTIC_TERMS)
    return index.match(terms, profile[terms].astype(np.float32))


def shared_words(index: TextIndex, items: Integers, item: int, count: int) -> list[str]:
    """The words of `item` that are most characteristic of `items`."""
    _, terms, weights = index.terms_of(np.array([item]))
    shared = term_profile(index, items) * np.bincount(terms, weights, len(index.item_counts))
    return [index.words[term] for term in strongest_terms(index, shared, count).tolist()]


def _neighbourhood(model: Model) -> tuple[Integers, Factors, Factors]:
    """An even sample of the buyers, the directions of their rows from the centre, and that centre."""
    buyers = np.flatnonzero(np.diff(model.purchase_starts))
    candidates = buyers[:: len(buyers) // MAX_CANDIDATE_NEIGHBOURS + 1]
    rows = model.customer_factors[candidates]
    centre = rows.sum(axis=0) / np.float32(max(len(rows), 1))
    return candidates, unit(rows - centre).astype(np.float32), centre
