"""From the lines that are purchases to `Orders`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shared.arrays import Flags, Floats, Integers
from store_agent.orders.catalog.products import Products
from store_agent.orders.catalog.texts import MAX_TITLE, one_line
from store_agent.orders.groups import distinct, winners
from store_agent.orders.history import Orders, Purchases
from store_agent.orders.lines.ledger import Ledger
from store_agent.orders.names import spelling


def assemble(
    ledger: Ledger, used: Flags, by_guests: Flags, kept: Floats, listed: Mapping[str, str], products: Products
) -> Orders:
    """Number the customers and items of the `used` lines, and add guests' purchases of those items.

    `kept` is each line's quantity after returns.
    `listed` holds the spellings, by key, of customers who belong in the result even without a purchase.
    """
    lines, skus = ledger.lines, ledger.skus.texts
    items = skus
    if products.ids:
        sku_titles = _latest(ledger.sku, len(skus), lines.time, lines.title, ledger.skus.spellings)
        items = [*map(products.product_of, skus, sku_titles, strict=True)]
    customer_keys, row_of = _numbered(ledger.keys.texts, ledger.customer[used], listed)
    item_ids, column_of = _numbered(items, ledger.sku[used], products.ids)
    bought = np.flatnonzero(used | (by_guests & (column_of >= 0)[ledger.sku]))
    rows, columns, time = row_of[ledger.customer[bought]], column_of[ledger.sku[bought]], lines.time[bought]

    spelt = _latest(rows, len(customer_keys), time, ledger.spelt[bought], ledger.keys.spellings)
    customer_ids = [
        spelling(raw, key) if raw else listed[key] for raw, key in zip(spelt, customer_keys, strict=True)
    ]
    titles = _latest(columns, len(item_ids), time, lines.title[bought], ledger.skus.spellings)
    catalog = products.catalog_of(item_ids)
    sold_as = np.flatnonzero(np.bincount(ledger.sku[bought])).tolist() if products.ids else []
    ordered = {skus[sku]: items[sku] for sku in sold_as if skus[sku] != items[sku]}
    catalog = replace(
        catalog,
        titles=np.where(catalog.titles != "", catalog.titles, one_line(titles, MAX_TITLE)),
        variants=dict(sorted((catalog.variants | ordered).items())),
    )

    def column(values: Any) -> Any:
        """A column that no file has stays one value, which takes no memory."""
        return values[bought] if values.strides[0] else values[0]

    referral_names, name_of = distinct(ledger.referrals)
    purchases = Purchases.of(
        rows,
        columns,
        time,
        order=column(lines.order) - 1,
        quantity=column(kept),
        amount=column(lines.amount) * (column(kept) / column(lines.quantity)),
        rating=column(lines.rating),
        referrer=name_of[column(lines.referrer)] - 1,
        campaign=name_of[column(lines.campaign)] - 1,
    )
    customers, keys, item_names = (np.array(ids, object) for ids in (customer_ids, customer_keys, item_ids))
    return Orders.of(customers, item_names, purchases, catalog, keys, referral_names[1:])


def _numbered(texts: Sequence[str], used: Integers, extra: Iterable[str]) -> tuple[list[str], Integers]:
    """The distinct texts that are `used`, with `extra` ones, sorted; and each text's index there, or -1."""
    names, numbers = distinct([*texts, *extra])
    kept = np.zeros(len(names), bool)
    kept[numbers[used]] = kept[numbers[len(texts) :]] = True
    index = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, -1)
    return np.array(names, object)[kept].tolist(), index[numbers[: len(texts)]]


def _latest(owner: Integers, size: int, time: Integers, numbers: Integers, texts: Sequence[str]) -> list[str]:
    """For each of `size` owners, the text of its latest line that has one."""
    given = numbers > 0
    if not given.all():
        owner, time, numbers = owner[given], time[given], numbers[given]
    latest = np.zeros(size, numbers.dtype)
    latest[owner] = numbers
    varies = np.zeros(size, bool)  # few owners have two texts
    varies[owner[latest[owner] != numbers]] = True
    varying = np.flatnonzero(varies[owner])
    lines = winners(owner[varying], time[varying])
    lines = varying[lines[lines >= 0]]
    latest[owner[lines]] = numbers[lines]
    return [texts[number] for number in latest.tolist()]
