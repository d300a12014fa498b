import numpy as np
import pyarrow
from hypothesis import given
from hypothesis import strategies as st

from collator_service.logs.ingest.distinct import Column, Memo

BATCHES = st.lists(st.lists(st.integers(0, 40), min_size=1), max_size=5)


def column(numbers, hashes):
    mixed = [n * 0x9E3779B97F4A7C15 % 2**64 % hashes for n in numbers]
    texts = pyarrow.array(map(str, numbers), pyarrow.large_string())
    return Column(texts, np.array(mixed, np.uint64))


@given(BATCHES)
def test_each_text_is_judged_once(batches):
    judged, memo = [], Memo()

    def judge(text):
        judged.append(text)
        return int(text)

    assert [memo.apply(judge, column(batch, 2**64)).tolist() for batch in batches] == batches
    assert len(judged) == len(set(judged))


def test_many_texts_are_found_again_after_the_table_has_grown():
    memo, numbers = Memo(), np.random.default_rng(0).integers(0, 20_000, 60_000).tolist()
    for start in range(0, len(numbers), 5_000):
        batch = numbers[start : start + 5_000]
        assert memo.apply(int, column(batch, 2**64)).tolist() == batch
    assert memo.apply(lambda text: -1, column(numbers, 2**64)).tolist() == numbers


@given(BATCHES)
def test_texts_with_the_same_hash_are_not_confused(batches):
    memo = Memo()
    assert [memo.apply(int, column(batch, 3)).tolist() for batch in batches] == batches
