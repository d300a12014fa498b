"""Small made-up stores and logs with known structure."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from collator_service.editions.cohorts import first_members, fit_assigner
from shared.recipe.options import Signal


@pytest.fixture
def one_core(monkeypatch):
    """On a busy machine, the threads of `implicit` spend seconds waiting for each other."""
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)


def matrix(flags):
    return csr_array(np.asarray(flags), dtype=np.float32)


def by_taste(tastes, columns, liked, other, seed):
    """Column j belongs to taste j modulo the number of tastes. People pick their own at the rate `liked`."""
    own = np.arange(columns) % (tastes.max() + 1) == tastes[:, None]
    return matrix(np.random.default_rng(seed).random(own.shape) < np.where(own, liked, other))


def browsing(**signals):
    """The named signals, and no columns for the others."""
    people = next(iter(signals.values())).shape[0]
    return {signal: signals.get(signal, matrix(np.zeros((people, 0)))) for signal in Signal}


def cohorts_of(logs, count=8, sensitive=None):
    """Each person's cohort in a new edition, before any draw."""
    cosines = fit_assigner(logs, count=count, seed=0).cosines(logs)
    sensitive = np.zeros((len(cosines), 0), bool) if sensitive is None else sensitive
    return first_members(cosines, sensitive, np.random.default_rng(0))
