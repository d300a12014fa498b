import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array

from store_agent.ranking.topn import index


def oracle(row, factors, count, owned, allowed, added):
    scores = ((factors.astype(np.float64) * row).sum(axis=1) + added).astype(np.float32)
    items = sorted(set(np.flatnonzero(allowed)) - set(owned), key=lambda item: (-scores[item], item))[:count]
    return items, scores[items].tolist()


def boosts_of(table):
    return index.Boosts(table.indptr.astype(np.int64), table.indices, table.data.astype(np.float32))


@pytest.fixture(params=["plain", "screened"])
def path(request, monkeypatch):
    least = 0 if request.param == "screened" else 10**12
    monkeypatch.setattr(index, "MIN_SCREENED_ITEMS", least)
    monkeypatch.setattr(index, "MIN_SCREENED_SCORES", least**2 + least)


SHAPES = {
    "normal": lambda values, rng: values,
    "long tail": lambda values, rng: values * rng.lognormal(0, 3, (len(values), 1)),
    "uneven columns": lambda values, rng: values * rng.lognormal(0, 4, values.shape[1]),
    "ties": lambda values, rng: np.rint(values),
    "copies": lambda values, rng: values[rng.integers(min(3, len(values)), size=len(values))],
    "nearly equal": lambda values, rng: values[0] + values * 1e-4,
    "positive": lambda values, rng: np.abs(values),
    "negative": lambda values, rng: -np.abs(values),
    "tiny": lambda values, rng: values * 1e-22,
    "huge": lambda values, rng: values * 1e11,
    "zero": lambda values, rng: values * 0,
}


@given(
    seed=st.integers(0, 2**32),
    shapes=st.tuples(*[st.sampled_from(sorted(SHAPES))] * 2),
    items=st.sampled_from([1, 31, 32, 33, 700]),
    width=st.sampled_from([1, 2, 7, 66, 258]),
    count=st.sampled_from([1, 10, 40, 300]),
    share=st.sampled_from([0, 0.03, 0.1, 1]),
    boost=st.sampled_from([0, 1e-3, 5, 1e9]),
)
def test_every_path_gives_the_exact_order(path, seed, shapes, items, width, count, share, boost):
    rng = np.random.default_rng(seed)
    rows, factors = (
        SHAPES[shape](rng.standard_normal((length, width)), rng).astype(np.float32)
        for shape, length in zip(shapes, (8, items), strict=True)
    )
    owned, allowed = csr_array(rng.random((8, items)) < 0.2), rng.random(items) < share
    added = (boost * rng.standard_normal((8, items)) * (rng.random((8, items)) < 0.3)).astype(np.float32)
    boosts = csr_array(np.where(owned.toarray(), -np.inf, added))
    ranking = index.Index(factors, rows if seed % 2 else None, min(seed % 3, width))
    ranking.warm()
    batch = ranking.top_of_each(8, count, allowed, lambda part: (rows[part], boosts_of(boosts[part])))
    for at, row in enumerate(rows):
        expected = oracle(row, factors, count, owned[[at]].indices, allowed, added[at])
        found = ranking.top(row, count, allowed, boosts_of(boosts[[at]]))
        assert tuple(part.tolist() for part in found) == expected
        assert ranking.scores(row, found[0], boosts_of(boosts[[at]])).tolist() == expected[1]
        missing = count - len(expected[0])
        assert batch[0][at].tolist() == expected[0] + [-1] * missing
        assert batch[1][at].tolist() == expected[1] + [-np.inf] * missing


def test_a_batch_that_spans_threads_is_exact():
    rng = np.random.default_rng(0)
    rows, factors = rng.standard_normal((2, 3500, 20), np.float32)
    owned = random_array((3500, 3500), density=0.01, format="csr", random_state=0)
    everything = np.ones(3500, bool)
    items, _ = index.Index(factors).top_of_each(
        3500, 5, everything, lambda part: (rows[part], boosts_of(owned[part].sign() * -np.inf))
    )
    scores = rows.astype(np.float64) @ factors.T
    scores[owned.nonzero()] = -np.inf
    assert (items[:, 0] == scores.argmax(axis=1)).all()
    assert (np.sort(items) == np.sort(np.argpartition(-scores, 5)[:, :5])).all()


def test_the_screen_is_exact_without_vector_extensions():
    test = f"{__file__}::test_a_batch_that_spans_threads_is_exact"
    plain_cpu = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run(
        [sys.executable, "-m", "pytest", "-qp", "no:schemathesis", test], env=plain_cpu, check=True
    )
