"""Fits a linear score to lists of candidates, of which some were chosen: the conditional logit model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shared.arrays import Factors, Floats

STEPS = 12


class Lists(NamedTuple):
    """Lists of equal length. Each array is lists by candidates, or broadcasts to that."""

    features: Mapping[str, Floats]
    chosen: Floats
    """The weight of each choice, and 0 for the candidates that were passed over."""
    offsets: Floats
    """A fixed part of each score. Minus infinity marks an empty place."""

    def best(self, weights: Mapping[str, float], count: int) -> Lists:
        """The same lists, with all places empty but the `count` that these weights put first."""
        scores = self.offsets + sum(weights.get(name, 0) * values for name, values in self.features.items())
        kept = scores >= np.sort(scores)[:, -count:][:, :1]
        return Lists(self.features, self.chosen * kept, np.where(kept, self.offsets, -np.inf))


def fit_softmax(
    samples: Sequence[Lists], prior: Mapping[str, float], trust: Mapping[str, float]
) -> dict[str, float]:
    """The weights w that minimise, by Newton's method (McFadden 1974),

        - sum of chosen * log softmax(offset + w . x)  +  sum_f trust_f variance_f (w_f - prior_f)^2 / 2.

    So the prior of a feature counts for as much as `trust` choices.
    """
    names = list(samples[0].features)
    start = np.array([prior.get(name, 0.0) for name in names])
    tables = [_table(lists, names) for lists in samples if lists.chosen.any()]
    if not tables:
        return dict(prior)

    def measure(weights: Floats) -> tuple[float, Floats, Floats]:
        loss, gradient, hessian = (
            sum(parts) for parts in zip(*(_derivatives(*table, weights) for table in tables), strict=True)
        )
        return float(loss), np.asarray(gradient), np.asarray(hessian)

    weights, (loss, gradient, hessian) = start, measure(start)
    choices = sum(float(chosen.sum()) for _, chosen, _ in tables)
    ridge = np.array([trust[name] for name in names]) * np.diag(hessian).clip(0) / choices + 0.1
    share = 1.0
    for _ in range(STEPS):
        slope = gradient + ridge * (weights - start)
        step = np.linalg.solve(hessian + np.diag(ridge), slope)
        if step @ slope < 0.5:
            break
        tried = weights - share * step
        found = measure(tried)
        if (total := found[0] + ridge @ (tried - start) ** 2 / 2) < loss:
            weights, loss, (_, gradient, hessian), share = tried, total, found, 1.0
        else:
            share /= 3
    return dict(prior) | dict(zip(names, weights.round(4).tolist(), strict=True))


def _table(lists: Lists, names: list[str]) -> tuple[Factors, Factors, Factors]:
    """Lists by features by candidates, for the lists in which anything was chosen."""
    shape, used = lists.chosen.shape, lists.chosen.any(axis=1)
    features = np.stack(
        [np.broadcast_to(lists.features[name], shape)[used] for name in names], 1, dtype=np.float32
    )
    features -= features.mean(axis=2, keepdims=True)  # changes no softmax, and keeps float32 sums accurate
    return (
        features,
        lists.chosen[used].astype(np.float32),
        np.broadcast_to(lists.offsets, shape)[used].astype(np.float32),
    )


def _derivatives(
    features: Factors, chosen: Factors, offsets: Factors, weights: Floats
) -> tuple[float, Floats, Floats]:
    scores = weights.astype(np.float32) @ features + offsets
    scores -= scores.max(axis=1, keepdims=True)
    chances = np.exp(scores)
    totals, counts = chances.sum(axis=1, keepdims=True), chosen.sum(axis=1, keepdims=True)
    chances /= totals
    picked = chosen > 0
    loss = -(chosen[picked] * (scores - np.log(totals))[picked]).sum(dtype=np.float64)
    gradient = (features @ (counts * chances - chosen)[:, :, None]).sum(axis=0, dtype=np.float64)[:, 0]
    hessian = np.zeros((len(weights), len(weights)))
    for first in range(0, len(features), 16):  # in parts that stay in the processor's cache
        part = slice(first, first + 16)
        centred = features[part] - features[part] @ chances[part, :, None]
        centred *= np.sqrt(counts[part] * chances[part])[:, None]
        hessian += (centred @ centred.mT).sum(axis=0)
    return float(loss), gradient, hessian
