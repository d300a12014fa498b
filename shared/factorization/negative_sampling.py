"""The Bayesian engine's hidden graph: what each customer liked, and what else they may have considered."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_array, vstack

from shared.arrays import Floats

POPULARITY_EXPONENT = 0.5
"""An item is considered in proportion to its number of buyers to this power."""


def draw_probabilities(liked: csr_array) -> Floats:
    """How likely each column is to be considered. One more buyer each keeps an unsold item possible."""
    flattened = (np.bincount(liked.indices, minlength=liked.shape[1]) + 1.0) ** POPULARITY_EXPONENT
    chances: Floats = flattened / flattened.sum()
    return chances


def draw_graphs(
    liked: Sequence[csr_array],
    chances: Sequence[Floats],
    count: int,
    rng: np.random.Generator,
    *,
    ahead: bool,
) -> Iterator[tuple[csr_array, csr_array]]:
    """`count` graphs over blocks that stand side by side, each by customer and by column.

    An edge is 1 for a cell and -1 for a draw. With `ahead`, a thread draws the
    next graph while the caller works on this one.
    """
    by_column = [matrix.T.tocsr().astype(np.int8) * np.int8(2) for matrix in liked]

    def draw() -> tuple[csr_array, csr_array]:
        # A cell outweighs a draw that hits it.
        edges = [cells - _considered(liked[n], chances[n], rng) for n, cells in enumerate(by_column)]
        graph = vstack(edges, format="csr")
        graph.data = np.sign(graph.data)
        return graph.T.tocsr(), graph

    with ThreadPoolExecutor(1) as drawer:
        coming: Callable[[], tuple[csr_array, csr_array]] = draw
        for left in reversed(range(count)):
            graphs = coming()
            if ahead and left:
                coming = drawer.submit(draw).result
            yield graphs


def _considered(liked: csr_array, chances: Floats, rng: np.random.Generator) -> csr_array:
    """Columns by customers: for each customer, as many draws as they have cells."""
    drawn = np.arange(len(chances), dtype=np.int32)
    drawn = np.repeat(drawn, rng.multinomial(liked.nnz, chances)) if liked.nnz else drawn[:0]
    rng.shuffle(drawn)
    considered = csr_array((liked.data, drawn, liked.indptr), shape=liked.shape).T.tocsr()
    considered.sum_duplicates()
    return considered
