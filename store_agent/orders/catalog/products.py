"""A product export: which SKUs are variants of one product, and what is known of each product."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shared.arrays import NO_TIME, Flags, Floats, Integers, Texts
from shared.errors import LimitError
from shared.tables.inputs import Input
from shared.tables.workspace import Workspace
from store_agent.orders.catalog import texts
from store_agent.orders.catalog.rows import Rows, read_rows
from store_agent.orders.exports import Export
from store_agent.orders.groups import distinct, group
from store_agent.orders.history import Catalog
from store_agent.orders.names import MAX_ID
from store_agent.orders.options import OrderOptions

MAX_CATEGORY = 2_000
"""Categories are never cut, since a filter on one that was lost would not hold."""


@dataclass(frozen=True)
class Products:
    """The products of a catalog, and how an order line finds its own."""

    ids: dict[str, int] = field(default_factory=dict)
    """Each product's index in `catalog`."""
    catalog: Catalog = field(default_factory=lambda: Catalog.blank(0))
    by_sku: dict[str, str] = field(default_factory=dict)
    by_title: dict[str, str] = field(default_factory=dict)
    """Only titles that one product has, or just one that is on sale."""
    bundles: frozenset[str] = frozenset()
    """Products whose SKU an order follows with those of the chosen parts, as in KIT-BALL-STRAP."""
    has_variants: bool = False
    exports: tuple[Export, ...] = ()

    def product_of(self, item: str, title: str = "") -> str:
        """The product of an order line's SKU, or of a name such as 'Shirt - Red / M' in its place.

        A variant that has been retired is no longer listed, but the line's `title` still names its product.
        """
        if item in self.by_sku or item in self.ids:
            return self.by_sku.get(item, item)
        if bundle := next((start for start in _starts(item, "-") if start in self.bundles), None):
            return bundle
        names = (item, title) if self.has_variants or title.strip() in self.ids else (item,)
        starts = (start for name in names for start in _starts(name.strip(), " [-\u2013] |$"))
        return next((self.by_title[start] for start in starts if start in self.by_title), item)

    def catalog_of(self, item_ids: Sequence[str]) -> Catalog:
        """What is known of these items. Given a catalog, one that it does not list is not available."""
        unknown = replace(Catalog.blank(1), available=np.array([not self.ids])).columns
        index = np.array([self.ids.get(item, -1) for item in item_ids], np.intp)
        columns: dict[str, Any] = {
            name: np.append(known, unknown[name])[index] for name, known in self.catalog.columns.items()
        }
        return replace(self.catalog, **columns)


def read_products(space: Workspace, catalogs: Sequence[Input], options: OrderOptions) -> Products:
    """Read product exports as one catalog."""
    if not catalogs:
        return Products()
    rows, exports = read_rows(space, catalogs, options)
    ids, owner = distinct(rows["product"].tolist())
    is_own = rows["sku"] == rows["product"]
    last_first = np.argsort(~is_own, kind="stable")[::-1]

    def first(role: str, blank: object = "") -> Texts:
        """A product's own row speaks for it, or else the first of its rows that says anything."""
        filled = last_first[rows[role][last_first] != blank]
        cells = np.full(len(ids), blank, rows[role].dtype)
        cells[owner[filled]] = rows[role][filled]
        return cells

    categories = first("category")
    if max(map(len, categories)) > MAX_CATEGORY:
        raise LimitError(
            f"A product's categories take over {MAX_CATEGORY:,} characters. Shorten them in the catalog."
        )
    withdrawn = np.where(rows["offered"] != 0, rows["offered"], first("offered", 0)[owner]) < 0
    on_sale = _on_sale(rows, owner, is_own, withdrawn)
    available, titles = np.bincount(owner, on_sale) > 0, first("title")

    # A draft or archived copy of a product often keeps its SKUs and title. Those on sale come last, and win.
    ranked = np.argsort(available[owner], kind="stable")
    ranked = ranked[rows["sku"][ranked] != ""]
    by_sku = dict(zip(rows["sku"][ranked], rows["product"][ranked], strict=True))
    catalog = Catalog(
        titles=texts.one_line(titles, texts.MAX_TITLE),
        links=texts.links(first("link")),
        categories=texts.one_line(categories, MAX_CATEGORY),
        available=available,
        variants={sku: product for sku, product in by_sku.items() if sku != product},
        images=texts.links(first("image")),
        descriptions=texts.descriptions(first("description")),
        prices=_lowest_prices(rows["price"], owner, on_sale | ~available[owner]),
        added=first("added", NO_TIME),
        listed=np.ones(len(ids), bool),
    )
    index = {product: number for number, product in enumerate(ids)}
    bundles, has_variants = frozenset(rows["sku"][rows["is_bundle"]]), bool(catalog.variants)
    return Products(index, catalog, by_sku, _by_title(ids, titles, available), bundles, has_variants, exports)


def _starts(name: str, separator: str) -> list[str]:
    """What stands before each separator, longest first."""
    return [name[: cut.start()] for cut in re.finditer(separator, name[: MAX_ID + 1])][::-1]


def _on_sale(rows: Rows, owner: Integers, is_own: Flags, withdrawn: Flags) -> Flags:
    """Which rows can be bought. A product is available if any of its rows can."""
    # One export may list a variant and another give its stock, for each of several warehouses.
    stated = rows["stocked"] != 0
    variant = group(owner, distinct(rows["sku"].tolist())[1])
    in_stock = np.where(stated, rows["stocked"] > 0, np.bincount(variant, stated)[variant] == 0)
    is_parent = is_own & rows["has_parent_rows"] & (np.bincount(owner, ~is_own)[owner] > 0)
    refused = withdrawn | ~in_stock
    is_variant = ~is_parent & ((rows["sku"] != "") | stated)
    is_variant |= np.bincount(owner, is_variant)[owner] == 0
    refused |= np.bincount(owner, is_parent & refused)[owner] > 0
    return np.where(refused, False, is_variant)


def _lowest_prices(prices: Floats, owner: Integers, among: Flags) -> Floats:
    lowest = np.full(owner.max() + 1, np.nan, np.float32)
    np.fmin.at(lowest, owner[among], prices[among].astype(np.float32))
    return lowest


def _by_title(ids: Sequence[str], titles: Texts, available: Flags) -> dict[str, str]:
    entries = [*zip(titles.tolist(), available.tolist(), strict=True)]
    rivals = Counter(entries)
    return {
        title: product
        for product, (title, on_sale) in zip(ids, entries, strict=True)
        if title and rivals[title, on_sale] == 1 and (on_sale or not rivals[title, True])
    }
