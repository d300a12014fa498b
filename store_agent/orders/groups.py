"""Grouping lines by their keys."""

from collections.abc import Sequence

import numpy as np

from shared.arrays import Flags, Integers

_LEAST = np.iinfo(np.int64).min


def group(*keys: Integers | Flags) -> Integers:
    """A number from 0 for each distinct combination. Keys after the first lie from 0 to 2**31."""
    numbers: Integers = keys[0].astype(np.int64)
    combinations = 2**62
    if len(numbers) and numbers.min() >= 0:
        combinations = int(numbers.max()) + 1
    for key in keys[1:]:
        span = int(key.max(initial=0)) + 1
        if combinations * span > 2**62:
            numbers, combinations = _ranks(numbers), len(numbers)
        numbers, combinations = numbers * span + key, combinations * span
    return _ranks(numbers)


def distinct(texts: Sequence[str]) -> tuple[list[str], Integers]:
    """The texts sorted and without repeats, and each one's place in that list. Quick if nearly sorted."""
    array = np.array(texts, object)
    order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.intp)
    array = array[order]
    is_new = np.ones(len(texts), bool)
    is_new[1:] = array[1:] != array[:-1]
    places = np.empty(len(texts), np.int32)
    places[order] = np.cumsum(is_new) - 1
    return array[is_new].tolist(), places


def in_order(keys: Integers) -> tuple[Integers, Integers]:
    """The keys sorted, and the line that each came from."""
    bits = len(keys).bit_length()
    if keys.min(initial=0) < 0 or keys.max(initial=0) >> (63 - bits):
        return keys[lines := np.argsort(keys)], lines
    packed = np.sort(keys << bits | np.arange(len(keys)))  # several times as fast as argsort
    return packed >> bits, packed & ((1 << bits) - 1)


def or_alone(keys: Integers) -> Integers:
    """Keys under which each line that has none, or 0, is a group by itself."""
    return np.where(keys != 0, keys, _LEAST + np.arange(len(keys)))


def highest(groups: Integers, values: Integers, size: int | None = None) -> Integers:
    """The highest value in each group."""
    found = np.full(int(groups.max(initial=-1)) + 1 if size is None else size, _LEAST)
    np.maximum.at(found, groups, values.astype(np.int64, copy=False))
    return found


def winners(groups: Integers, *ranks: Integers) -> Integers:
    """The line of each group that is highest by the first rank, then the next, then comes last."""
    lines = np.arange(len(groups))
    for rank in ranks:
        if len(rank) and rank.min() < rank.max():
            among, values = groups[lines], rank[lines]
            lines = lines[values == highest(among, values)[among]]
    return highest(groups[lines], lines)


def filled(groups: Integers, values: Integers) -> Integers:
    """Each 0 replaced by its group's value, if the group has just one."""
    given = values != 0
    if given.all() or not given.any():
        return values
    size = int(groups.max()) + 1
    most, negated_least = (highest(groups[given], v, size) for v in (values[given], -values[given]))
    return np.where(given, values, np.where(most == -negated_least, most.clip(0), 0)[groups])


def _ranks(keys: Integers) -> Integers:
    # An order's lines stand together, so only the first of each run of equal keys is sorted.
    opens = np.ones(len(keys), bool)
    opens[1:] = keys[1:] != keys[:-1]
    keys, runs = in_order(keys[opens])
    ranks = np.zeros(len(keys), np.int64)
    ranks[runs[1:]] = np.cumsum(keys[1:] != keys[:-1])
    return ranks if len(ranks) == len(opens) else ranks[np.cumsum(opens) - 1]
