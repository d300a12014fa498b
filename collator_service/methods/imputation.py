"""Algorithm 2 of the paper: browsing becomes imputed purchases.

Every matrix is binary and has one row for each customer; an unmatched customer's browsing is empty. A
*term* is a column of `browsing`: a host, a query or a topic.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from collator_service.browsing import Timeline
from shared.arrays import NO_TIME, Factors, Flags, Floats, Integers
from shared.errors import InputError
from shared.factorization import Cells
from shared.recipe.expansion import expand
from shared.recipe.holdout import NO_ITEM
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Imputation, Plan, Signal

WINDOW = 10
"""How many events before a purchase `last` looks at."""
SLICE = 2_000_000
"""About how many cells of the item-by-term counts exist at a time."""


def impute(
    plan: Plan,
    terms: dict[Signal, Cells],
    purchases: csr_array,
    settings: Settings,
    kept: Flags | None,
    *,
    kind: Imputation,
    timelines: dict[Signal, Timeline],
    times: Integers | None,
) -> tuple[Factors, Factors]:
    """Factorise real and imputed purchases together. Customers' rows come from the real ones."""
    if not settings.signals:
        return expand(plan, {}, purchases, settings, None)
    times = times if times is None or kept is None else times[kept]
    signals = []
    for signal in settings.signals:
        browsing = terms[signal].by_row
        function = imputation_function(kind, purchases, browsing, timelines.get(signal), times)
        signals.append((browsing, function))
    densified = densify(purchases, signals)
    _, items = expand(plan, {}, densified, settings.weighing({}), None)
    customers = customer_rows(purchases, densified, items)
    if plan.is_bayesian:  # Its last two columns multiply an item's bias and a one.
        customers[:, plan.factors :] = 1, 0
    return customers, items


def imputation_function(
    kind: Imputation,
    purchases: csr_array,
    browsing: csr_array,
    timeline: Timeline | None = None,
    times: Integers | None = None,
) -> Integers:
    """The item that each term stands for, or `NO_ITEM`.

    `C[i, b]` counts the people with item `i` and term `b` (`all`), or with `b` among their last `WINDOW`
    events before they bought `i` (`last`). `probs` divides it by `sum_i C[i, b]`. Each item then picks its
    best term, and a term picked twice goes to the higher score. Ties go to the lower number.

    Only `last` reads `timeline` and `times`, which is aligned with `purchases.indices`.
    """
    if kind in (Imputation.PROBS_ALL, Imputation.NO_PROB_ALL):
        occasions, seen = purchases.T.tocsr(), browsing
    elif timeline is None or times is None:
        raise InputError(f"The imputation {kind} needs the times of purchases and of browsing.")
    else:
        occasions = _one_per_row(purchases.indices, purchases.shape[1]).T.tocsr()
        seen = _seen_before(purchases, times, timeline, browsing.shape[1])

    totals = np.ones(seen.shape[1])
    if kind in (Imputation.PROBS_ALL, Imputation.PROBS_LAST):
        totals = np.bincount(occasions.indices, minlength=seen.shape[0]) @ seen

    items, terms, scores = _best_terms(occasions, seen, totals)
    best_first = np.argsort(-scores, kind="stable")
    picked, winners = np.unique(terms[best_first], return_index=True)
    function = np.full(seen.shape[1], NO_ITEM, np.int32)
    function[picked] = items[best_first[winners]]
    return function


def densify(purchases: csr_array, signals: Iterable[tuple[csr_array, Integers]]) -> csr_array:
    """The purchases, and the item of every term browsed. A signal is browsing and its imputation function."""
    total = purchases
    for browsing, function in signals:
        total = total + browsing @ _one_per_row(function, purchases.shape[1])
    return csr_array(total > 0, dtype=np.float32).sorted_indices()


def customer_rows(purchases: csr_array, densified: csr_array, item_factors: Factors) -> Factors:
    """The mean of the items that each customer bought; else of their imputed items; else the mean row."""
    cold = np.flatnonzero(np.diff(purchases.indptr) == 0)
    sums, counts = purchases @ item_factors, np.diff(purchases.indptr)
    sums[cold], counts[cold] = densified[cold] @ item_factors, np.diff(densified.indptr)[cold]
    rows: Factors = (sums / np.maximum(counts, 1)[:, None]).astype(np.float32)
    if counts.any():
        rows[counts == 0] = rows[counts > 0].mean(axis=0, dtype=np.float64)
    return rows


def _one_per_row(columns: Integers, width: int) -> csr_array:
    """A one at each `(n, columns[n])`, except where that is `NO_ITEM`."""
    rows = np.flatnonzero(columns != NO_ITEM)
    cells = rows.astype(np.int32), columns[rows].astype(np.int32)
    return csr_array((np.ones(len(rows), np.float32), cells), shape=(len(columns), width))


def _seen_before(purchases: csr_array, times: Integers, timeline: Timeline, terms: int) -> csr_array:
    """Purchases by terms: whether the term is among the buyer's last events strictly before the purchase."""
    buyers = np.repeat(np.arange(purchases.shape[0]), np.diff(purchases.indptr))
    # Times become ranks, so that a row and a time fit in one sortable number whatever the times are.
    moments, ranks = np.unique(times, return_inverse=True)
    stride = len(moments) + 1
    events = timeline.rows.astype(np.int64) * stride + np.searchsorted(moments, timeline.times, "right")
    ends = np.searchsorted(events, buyers * stride + ranks, "right")
    lengths = np.minimum(ends - np.searchsorted(events, buyers * stride), WINDOW) * (times != NO_TIME)

    indptr = np.concatenate([[0], np.cumsum(lengths)])
    positions = np.arange(indptr[-1]) + np.repeat(ends - indptr[1:], lengths)
    ones = np.ones(len(positions), bool)
    seen = csr_array((ones, timeline.columns[positions], indptr), shape=(len(times), terms))
    seen.sum_duplicates()
    return seen


def _best_terms(occasions: csr_array, seen: csr_array, totals: Floats) -> tuple[Integers, Integers, Floats]:
    """The items that have a count in `occasions @ seen`, the best term of each, and its score."""
    items, width = occasions.shape[0], seen.shape[1]
    terms, scores = np.zeros(items, np.int64), np.zeros(items)
    most_cells = np.minimum(occasions @ np.diff(seen.indptr).astype(np.float64), width)
    cuts = np.flatnonzero(np.diff(np.cumsum(most_cells) // SLICE)) + 1
    for first, last in pairwise([0, *cuts, items]):
        counts = occasions[first:last] @ seen
        filled = np.flatnonzero(np.diff(counts.indptr))
        starts = counts.indptr[filled]
        cells = counts.data / totals[counts.indices]
        scores[first + filled] = np.maximum.reduceat(cells, starts)
        is_best = cells == np.repeat(scores[first:last], np.diff(counts.indptr))
        terms[first + filled] = np.minimum.reduceat(np.where(is_best, counts.indices, width), starts)
    counted = np.flatnonzero(scores)
    return counted, terms[counted], scores[counted]
