"""From the lines that are purchases to `Orders`."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import NO_TIME, Flags, Integers, Texts
from store_agent.orders.catalog.products import MAX_CATEGORY, Product, Products
from store_agent.orders.customers import spelling
from store_agent.orders.history import Catalog, Orders, Referrals
from store_agent.orders.lines.groups import group, in_order, or_alone, winners
from store_agent.orders.lines.ledger import Ledger
from store_agent.orders.lines.vocabulary import distinct

MAX_TITLE = 200
"""Longer titles are cut, since they are kept in arrays as wide as the longest."""

_SPACES_AND_CONTROLS = re.compile(r"(?:\x1b\[[\d;]*m|[\s\x00-\x1f\x7f-\x9f])+")


def assemble(
    ledger: Ledger, used: Flags, by_guests: Flags, listed: Mapping[str, str], products: Products
) -> Orders:
    """`listed` holds the spellings, by key, of customers who belong in it even without a purchase."""
    time, skus = ledger.lines.time[used], ledger.skus.texts
    items = [*map(products.product_of, skus)] if products.by_id else skus
    customer_keys, rows = _sorted(ledger.keys.texts, ledger.customer[used], listed)
    item_ids, columns = _sorted(items, ledger.sku[used])
    spelt = _latest(rows, len(customer_keys), time, ledger.spelt[used], ledger.keys.spellings)
    titles = _latest(columns, len(item_ids), time, ledger.lines.title[used], ledger.skus.spellings)
    customer_ids = [
        spelling(raw, key) if raw else listed[key] for raw, key in zip(spelt, customer_keys, strict=True)
    ]
    named = {skus[sku]: items[sku] for sku in np.unique(ledger.sku[used]).tolist()} if products.by_id else {}
    return Orders(
        np.array(customer_ids, np.str_),
        np.array(customer_keys, np.str_),
        np.array(item_ids, np.str_),
        *_pairs(rows, columns, time, (len(customer_keys), len(item_ids))),
        _catalog(item_ids, titles, products, products.by_sku | named),
        _referrals(ledger, used | by_guests, items, item_ids),
    )


def _sorted(texts: Sequence[str], numbers: Integers, extra: Iterable[str] = ()) -> tuple[list[str], Integers]:
    """The distinct texts that `numbers` point at, with `extra` ones, sorted; and `numbers` for that list."""
    used = np.flatnonzero(np.bincount(numbers, minlength=len(texts)))
    places = np.zeros(len(texts), np.int32)
    names, found = distinct([*(texts[number] for number in used.tolist()), *extra])
    places[used] = found[: len(used)]
    return names, places[numbers]


def _latest(owner: Integers, size: int, time: Integers, numbers: Integers, texts: Sequence[str]) -> list[str]:
    """For each of `size` owners, the text of its latest line that has one."""
    given = numbers > 0
    if not given.all():
        owner, time, numbers = owner[given], time[given], numbers[given]
    latest = np.zeros(size, numbers.dtype)
    latest[owner] = numbers
    varying = np.isin(owner, owner[latest[owner] != numbers])  # few owners have two texts
    lines = np.flatnonzero(varying)[winners(group(owner[varying]), time[varying])]
    latest[owner[lines]] = numbers[lines]
    return [texts[number] for number in latest.tolist()]


def _pairs(
    rows: Integers, columns: Integers, times: Integers, shape: tuple[int, int]
) -> tuple[csr_array, Integers, Integers]:
    """The purchases, and when each was first and last made."""
    keys, lines = in_order(rows.astype(np.int64) * shape[1] + columns)
    times = times[lines]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    last = np.maximum.reduceat(times, starts)
    first = np.minimum(np.minimum.reduceat(np.where(times == NO_TIME, 2**62, times), starts), last)
    keys = keys[starts]
    offsets = np.searchsorted(keys, np.arange(shape[0] + 1) * shape[1]).astype(np.int32)
    indices = (keys % shape[1]).astype(np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, offsets), shape), first, last


def _catalog(
    items: Sequence[str], titles: Sequence[str], products: Products, variants: Mapping[str, str]
) -> Catalog:
    """An item that the product export does not list keeps the title from its orders, and is available."""
    unknown = Product()
    known = [products.by_id.get(item, unknown) for item in items]
    bought = set(items) if products.by_id else set()
    return Catalog(
        titles=_shown(
            [product.title or title for product, title in zip(known, titles, strict=True)], MAX_TITLE
        ),
        links=np.array([product.link for product in known], np.str_),
        categories=_shown([product.category for product in known], MAX_CATEGORY),
        available=np.array([product.available for product in known], bool),
        variants={sku: item for sku, item in sorted(variants.items()) if item in bought and sku != item},
        unlisted=len(bought - products.by_id.keys()),
    )


def _referrals(ledger: Ledger, bought: Flags, items: Sequence[str], item_ids: Sequence[str]) -> Referrals:
    """An order, even a guest's, counts once for each of `item_ids` in it, by referrer and by campaign."""
    places = {item: place for place, item in enumerate(item_ids)}
    columns = np.array([places.get(item, -1) for item in items])
    lines = np.flatnonzero(bought & (ledger.lines.referrer + ledger.lines.campaign > 0))
    lines = lines[columns[ledger.sku[lines]] >= 0]
    arrivals = np.stack([ledger.lines.referrer[lines], ledger.lines.campaign[lines]])
    names, name = _sorted(ledger.referrals, arrivals[arrivals > 0])
    lines = lines[np.nonzero(arrivals)[1]]
    order, customer, item = ledger.lines.order[lines], ledger.customer[lines], columns[ledger.sku[lines]]
    once = np.unique(group(or_alone(order), customer, name, item), return_index=True)[1]
    counts = csr_array(
        (np.ones(len(once), np.float32), (name[once], item[once])), (len(names), len(item_ids))
    )
    return Referrals(np.array(names, np.str_), counts)


def _shown(texts: Sequence[str], longest: int) -> Texts:
    """One line each, with nothing that a terminal would act on."""

    def one_line(text: str) -> str:
        composed = unicodedata.normalize("NFC", text.strip()[: 10 * longest])
        return _SPACES_AND_CONTROLS.sub(" ", composed).strip()[:longest]

    return np.array([text and one_line(text) for text in texts], np.str_)
