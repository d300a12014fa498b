"""Items as the terms of their titles and categories."""

import re
from collections import defaultdict
from itertools import count

import numpy as np
from scipy.sparse import csr_array, hstack

from store_agent.model import ragged
from store_agent.model.contents import Model
from store_agent.model.words import words_of


def weigh_terms(model: Model) -> csr_array:
    """Items by terms, as unit rows of inverse document frequencies. A term that only one item has is dropped.

    The terms are the title's words, the whole category, and each of its levels or parts.
    """
    categories = _terms(
        [
            [name, *re.findall(r"[^>|,\s][^>|,]*", name)] if name else []
            for name in model.category_names.tolist()
        ]
    )
    terms = hstack(
        [_terms(list(map(words_of, model.titles))), categories[model.item_categories]], format="csr"
    )
    items = np.bincount(terms.indices, minlength=terms.shape[1])
    terms.data = (np.log((len(model.item_ids) + 1) / (items + 1)) * (items > 1)).astype(np.float32)[
        terms.indices
    ]
    terms.eliminate_zeros()
    rows = ragged.rows_of(terms.indptr)
    terms.data /= np.sqrt(np.bincount(rows, terms.data**2))[rows]
    return terms


def _terms(rows: list[list[str]]) -> csr_array:
    numbers: dict[str, int] = defaultdict(count().__next__)
    columns = np.array([numbers[term] for row in rows for term in row], np.int32)
    starts = ragged.starts_of(np.array([len(row) for row in rows])).astype(np.int32)
    terms = csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), len(numbers) + 1))
    terms.sum_duplicates()
    return terms
