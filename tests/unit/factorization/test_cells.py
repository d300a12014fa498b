import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from shared.errors import InputError, LimitError
from shared.factorization import Cells, factorize

EYE = np.eye(3, dtype=np.float32)


def with_parts(**parts):
    """SciPy checks little when a matrix is made, and nothing afterwards."""
    matrix = csr_array(EYE)
    for name, values in parts.items():
        setattr(matrix, name, np.array(values, np.int64))
    return matrix


@pytest.mark.parametrize(
    "parts",
    [
        {"indices": [0, 1, 3]},
        {"indices": [0, -1, 2]},
        {"indices": [0, 1, 2**32 + 1]},
        {"indptr": [0, 1, 2, 4]},
        {"indptr": [0, 9, 2, 3]},
        {"indptr": [-1, 1, 2, 3]},
        {"indptr": [0, 3]},
        {"data": [1, 1]},
    ],
)
def test_indices_that_point_outside_are_refused(parts):
    with pytest.raises(InputError, match="damaged"):
        Cells(with_parts(**parts))


@pytest.mark.fuzz
@given(st.lists(st.integers(-1, 3), max_size=4), st.lists(st.integers(-1, 4), min_size=2, max_size=2))
def test_any_index_arrays_are_refused_or_read_as_scipy_reads_them(indices, middle):
    matrix = with_parts(data=[1] * len(indices), indices=indices, indptr=[0, *middle, len(indices)])
    if all(0 <= index < 3 for index in indices) and 0 <= middle[0] <= middle[1] <= len(indices):
        assert np.array_equal(Cells(matrix).by_column.toarray().T, matrix.toarray() > 0)
    else:
        with pytest.raises(InputError):
            factorize(matrix, factors=2, alpha=2, regularization=1, iterations=1)


@pytest.mark.parametrize("matrix", [EYE, csr_array(EYE).tocsc(), csr_array(EYE[0])])
def test_only_a_csr_matrix_is_taken(matrix):
    with pytest.raises(InputError, match="CSR"):
        Cells(matrix)


@pytest.mark.parametrize("value", [2, -1, 0.5, np.nan])
def test_counts_are_not_silently_read_as_ones(value):
    with pytest.raises(InputError, match="zeros and ones"):
        Cells(csr_array(EYE) * value)


def test_too_many_columns_are_refused():
    with pytest.raises(LimitError):
        Cells(csr_array((1, 2**31)))


@pytest.mark.parametrize("rows", [[True, True], [0, 1, 2], [True, True, False]])
def test_rows_are_flags_that_cover_every_cell(rows):
    with pytest.raises(InputError, match="row"):
        Cells(csr_array(EYE), np.array(rows))


def test_a_later_change_to_the_matrix_cannot_reach_the_kernels():
    matrix = csr_array(EYE)
    cells = Cells(matrix)
    matrix.indices[:] = matrix.indptr[:] = 99
    assert np.array_equal(cells.by_row.toarray(), EYE)
