import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from store_agent.orders.groups import group

EDGES = [sign * (2**bits - less) for bits in (0, 59, 60, 61, 62) for less in (0, 1) for sign in (1, 1, -1)]


@given(
    st.lists(
        st.tuples(st.sampled_from(EDGES) | st.integers(0, 3), st.sampled_from([0, 1, 2**31])), max_size=9
    )
)
def test_groups_are_the_ranks_of_their_keys_however_large(lines):
    first, second = np.array(lines, np.int64).reshape(-1, 2).T
    assert group(first, second).tolist() == [*map(sorted(set(lines)).index, lines)]
