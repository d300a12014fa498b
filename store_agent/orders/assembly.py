"""From the lines that are purchases to `Orders`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import NO_TIME, Integers, Texts
from store_agent.orders.groups import group, winners
from store_agent.orders.history import Catalog, Referrals
from store_agent.orders.products import Product, Products

MAX_TITLE = 200
"""Longer titles and categories are cut, since they are kept in arrays as wide as the longest."""


@dataclass(frozen=True)
class Pairs:
    purchases: csr_array
    first_times: Integers
    last_times: Integers


def sorted_names(
    texts: Sequence[str], numbers: Integers, extra: Mapping[str, str] = {}
) -> tuple[list[str], Integers]:
    """The distinct texts that `numbers` point at, with `extra` ones, sorted; and `numbers` pointing at those."""
    used = np.flatnonzero(np.bincount(numbers, minlength=len(texts)))
    chosen = [texts[number] for number in used.tolist()]
    names = sorted({*chosen, *extra})
    place = dict(zip(names, range(len(names)), strict=True))
    places = np.zeros(len(texts), np.int32)
    places[used] = [place[text] for text in chosen]
    return names, places[numbers]


def latest_texts(
    owner: Integers, size: int, time: Integers, numbers: Integers, texts: Sequence[str]
) -> list[str]:
    """For each of `size` owners, the text of its latest line that has one."""
    given = numbers > 0
    lines = winners(owner[given], time[given], size=size)
    latest = np.append(numbers[given], 0)[lines.clip(-1)]
    return [texts[number] for number in latest.tolist()]


def pairs(rows: Integers, columns: Integers, times: Integers, shape: tuple[int, int]) -> Pairs:
    keys = rows.astype(np.int64) * shape[1] + columns
    order = np.argsort(keys)
    keys, times = keys[order], times[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    last = np.maximum.reduceat(times, starts)
    first = np.minimum(np.minimum.reduceat(np.where(times == NO_TIME, 2**62, times), starts), last)
    distinct = keys[starts]
    offsets = np.searchsorted(distinct, np.arange(shape[0] + 1) * shape[1]).astype(np.int32)
    indices = (distinct % shape[1]).astype(np.int32)
    return Pairs(csr_array((np.ones(len(indices), np.float32), indices, offsets), shape), first, last)


def catalog(
    items: Sequence[str], titles: Sequence[str], products: Products, variants: Mapping[str, str]
) -> Catalog:
    """An item that the product export does not list keeps the title from its orders, and is available."""
    unknown = Product()
    known = [products.by_id.get(item, unknown) for item in items]
    bought = set(items)
    return Catalog(
        titles=_shown([product.title or title for product, title in zip(known, titles, strict=True)]),
        links=np.array([product.link for product in known], np.str_),
        categories=_shown([product.category for product in known]),
        available=np.array([product.available for product in known], bool),
        variants={sku: item for sku, item in sorted(variants.items()) if item in bought and sku != item},
        unlisted=len(bought - products.by_id.keys()) if products.by_id else 0,
    )


def referrals(
    texts: Sequence[str], arrivals: Sequence[Integers], order: Integers, item: Integers, items: int
) -> Referrals:
    """Each of `arrivals` gives every line a referrer or a campaign. An order counts once for an item."""
    lines = np.concatenate([np.flatnonzero(arrival) for arrival in arrivals])
    names, name = sorted_names(texts, np.concatenate([arrival[arrival > 0] for arrival in arrivals]))
    orders = np.where(order[lines] != 0, order[lines], -1 - lines)
    once = np.unique(group(orders, name, item[lines]), return_index=True)[1]
    counts = csr_array((np.ones(len(once), np.float32), (name[once], item[lines][once])), (len(names), items))
    return Referrals(np.array(names, np.str_), counts)


def _shown(texts: Sequence[str]) -> Texts:
    return np.array([text and " ".join(text[:MAX_TITLE].split()) for text in texts], np.str_)
