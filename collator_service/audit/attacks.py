"""Two attacks on a finished model, by a store that knows the browsing of a fifth of the matched people.

The store describes each customer by their row, the mean row of the items that they bought, and their
purchase count. Both attacks are ridge regressions, fitted on the known people and tried on the others.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Flags, Floats, Integers
from shared.linalg import unit, unit_rows

MIN_PEOPLE, MAX_PEOPLE = 5, 5_000
KNOWN_SHARE = 0.2
COMMON_HOSTS = 1_000
LINK_RIDGE = 0.5
HOST_RIDGE = 1.0
"""Both relative to the mean of the diagonal that they are added to."""
AT_ONCE = 500
MIN_VISITORS = 5
"""A host's own AUC counts only if so many of the attacked people visited it, and so many did not."""


@dataclass(frozen=True)
class Exposure:
    """What the two attacks found."""

    linked: float
    """How often half of a person's hosts pick out their row. Chance is one in the number attacked."""
    host_auc: float
    """How well the model tells who visited a common host. Chance is 0.5."""
    worst_host: tuple[int, float] | None = field(default=None, compare=False)
    """The column and the AUC of the host whose visitors it tells best."""


def attack(
    customer_factors: Factors,
    item_factors: Factors,
    purchases: csr_array,
    rows: Integers,
    browsing: csr_array,
    seed: int,
) -> Exposure | None:
    """Attack the matched customers, who are `rows` of the model. `browsing` has one row for each of them.

    The seed alone picks the people and their hosts, so two models attacked with one seed are comparable.
    People without rows are left out. If fewer than `MIN_PEOPLE` remain, there is no result.
    """
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.flatnonzero(np.diff(browsing.indptr)))[:MAX_PEOPLE]
    if len(people) < MIN_PEOPLE:
        return None
    known = int(KNOWN_SHARE * len(people))
    hosts = csr_array(browsing[people], dtype=np.float64)
    features = _features(customer_factors[rows[people]], item_factors, purchases[rows[people]])
    return Exposure(_linked(features, hosts, known, rng), *_host_auc(features, hosts, known))


def _features(customer_factors: Factors, item_factors: Factors, purchases: csr_array) -> Floats:
    """What the store holds on each customer, with every column standardised."""
    counts = np.diff(purchases.indptr)[:, None]
    baskets = purchases @ item_factors / np.maximum(counts, 1)
    features = np.hstack([customer_factors, baskets, np.log1p(counts)])
    features = features[:, np.ptp(features, axis=0) > 0]
    standardised: Floats = (features - features.mean(axis=0)) / features.std(axis=0)
    return standardised


def _linked(features: Floats, hosts: csr_array, known: int, rng: np.random.Generator) -> float:
    """Map half of each other person's hosts to features, and take the nearest of the other customers."""
    examples, halves = unit_rows(hosts[:known]), hosts[known:]
    halves.data *= _random_half(halves, rng)
    # The dual form, since there are far more hosts than known people.
    dual = _ridge((examples @ examples.T).toarray(), features[:known], LINK_RIDGE)
    guesses = (halves @ examples.T).toarray() @ dual
    variances, axes = np.linalg.eigh(features.T @ features / len(features))
    whiten = axes / np.sqrt(variances + 1e-3)
    targets = features[known:]
    return max(_hit_rate(guesses, targets), _hit_rate(guesses @ whiten, targets @ whiten))


def _host_auc(features: Floats, hosts: csr_array, known: int) -> tuple[float, tuple[int, float] | None]:
    """Predict the commonest hosts from features. Returns their mean AUC, and the host with the highest."""
    commonest = np.argsort(-hosts.sum(axis=0), kind="stable")[:COMMON_HOSTS]
    visited = hosts[:, commonest].astype(bool).toarray()
    examples = features[:known] - features[:known].mean(axis=0)
    scores = _ridge(examples.T @ examples, examples.T @ visited[:known], HOST_RIDGE).T @ features[known:].T
    areas, worst = [], None
    truths = np.ascontiguousarray(visited[known:].T)
    for host, score, truth in zip(commonest.tolist(), scores.astype(np.float32), truths, strict=True):
        if rarer := min(truth.sum(), (~truth).sum()):
            areas.append(_auc(score[truth], score[~truth]))
            if rarer >= MIN_VISITORS and (worst is None or areas[-1] > worst[1]):
                worst = host, areas[-1]
    return float(np.mean(areas)) if areas else 0.5, worst


def _ridge(gram: Floats, right: Floats, strength: float) -> Floats:
    scale = gram.trace() / max(len(gram), 1) or 1.0
    return np.linalg.solve(gram + strength * scale * np.eye(len(gram)), right)


def _random_half(ones: csr_array, rng: np.random.Generator) -> Flags:
    """A random half of each row's cells, rounded up."""
    counts = np.diff(ones.indptr)
    shuffled = np.argsort(np.repeat(np.arange(len(counts)), counts) + rng.random(ones.nnz))
    chosen: Flags = shuffled < np.repeat(ones.indptr[:-1] + counts / 2, counts)
    return chosen


def _hit_rate(guesses: Floats, targets: Floats) -> float:
    """How often target `n` is the nearest by cosine to guess `n`."""
    guesses, directions = guesses.astype(np.float32), unit(targets.astype(np.float32))
    parts = (guesses[first : first + AT_ONCE] for first in range(0, len(guesses), AT_ONCE))
    nearest = np.concatenate([(part @ directions.T).argmax(axis=1) for part in parts])
    return float(np.mean(nearest == np.arange(len(guesses))))


def _auc(visitors: Floats, others: Floats) -> float:
    """The chance that a visitor outscores someone else. A tie counts half."""
    ordered = np.sort(others)
    beaten = np.searchsorted(ordered, visitors, "left") + np.searchsorted(ordered, visitors, "right")
    return float(beaten.mean() / (2 * len(others)))
