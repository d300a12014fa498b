"""The rows of product exports, brought into one shape whatever their source."""

import re
import time
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from shared.arrays import NO_TIME, Flags, Floats, Integers, Texts
from shared.errors import InputError
from shared.tables import times
from shared.tables.dates import DateOrder, parse
from shared.tables.inputs import Input, label_of
from shared.tables.reading import load_table, naming
from shared.tables.sources import Expected
from shared.tables.table import Table
from shared.tables.workspace import Workspace
from store_agent.orders.catalog.feeds import read_feed
from store_agent.orders.catalog.roles import confirm_roles
from store_agent.orders.catalog.sources import (
    BIGCOMMERCE,
    CATALOG_SOURCES,
    MAGENTO,
    PLAIN,
    SHOPIFY,
    SHOPIFY_INVENTORY,
    WOOCOMMERCE,
)
from store_agent.orders.catalog.stock import read_stock
from store_agent.orders.exports import Export, Word, check_understood, declared_words
from store_agent.orders.groups import distinct
from store_agent.orders.names import MAX_ID, item_name, without_float_marks
from store_agent.orders.options import OrderOptions, listed
from store_agent.orders.values import amounts, is_set

Rows = dict[str, Any]
"""An array for each role, with an entry for each row. Text is '' where a row says nothing.

`offered` and `stocked` are 1 for yes, -1 for no and 0 where the row does not say.
"""

_IDS = ("product", "parent", "sku", "row_id")
_ROLES = {role for source in (*CATALOG_SOURCES, WOOCOMMERCE) for role in source.columns} - {"added"}
_WITH_PARENT_ROWS = (WOOCOMMERCE.name, MAGENTO.name, BIGCOMMERCE.name)
_NO_PRODUCT = re.compile(r"\W+|(grand |sub)?(totaa?l[es]?|sum(me)?|gesamt):?", re.IGNORECASE)
"""A rule or a row of totals, which would otherwise be recommended as a new product."""
_NO_STOCK = "It holds no stock, so every product that it offers counts as in stock."


def read_rows(
    space: Workspace, catalogs: Sequence[Input], options: OrderOptions
) -> tuple[Rows, tuple[Export, ...]]:
    """The rows of all the files, each with the ID of its `product`; and how each file was understood."""
    files, exports = [], []
    expected = Expected(
        CATALOG_SOURCES, flag="", ignored=listed(options.ignore_columns), confirm=confirm_roles
    )
    for given in catalogs:
        with naming(label := label_of(given)):
            feed = read_feed(given, space.folder / space.name()) if isinstance(given, Path) else None
            table = load_table(space, given if feed is None else feed, expected)
            rows, words = _read(table, declared_words(options))
        files.append(rows)
        exports.append(Export(label, table.source.name, table.columns, tuple(words)))
    rows = {role: np.concatenate([file[role] for file in files]) for role in files[0]}
    if not rows.pop("tells_stock").any():
        exports[-1] = replace(exports[-1], notes=(_NO_STOCK,))
    by_row_id = {
        f"id:{row_id}": sku for row_id, sku in zip(rows["row_id"], rows["sku"], strict=True) if row_id
    }
    parents = [parent and is_set(parent) and by_row_id.get(parent, parent) for parent in rows["parent"]]
    # A product without an ID goes by its title, as a line does. In a plain file it may be a heading.
    titles = np.where((rows["price"] > 0) | rows["has_parent_rows"], rows["title"], "")
    rows["product"] = _or(
        np.array([parent or "" for parent in parents], object), rows["product"], rows["sku"], titles
    )
    usable = np.array([0 < len(product) <= MAX_ID for product in rows["product"]], bool)
    untitled = np.flatnonzero((rows["title"] == "") | (rows["title"] == rows["product"]))
    usable[[row for row in untitled if _NO_PRODUCT.fullmatch(rows["product"][row])]] = False
    if not usable.any():
        raise InputError("The catalog lists no products. Export it again.")
    return {role: cells[usable] for role, cells in rows.items()}, tuple(exports)


def _read(table: Table, declared: Mapping[str, bool]) -> tuple[Rows, list[Word]]:
    rows = _cells(table)
    size, words = len(rows["sku"]), []
    if table.source.name == MAGENTO.name:
        rows = _magento(rows)
    elif table.source.name == BIGCOMMERCE.name:
        rows = _bigcommerce(rows)
    elif table.source is PLAIN:  # Squarespace and Vendure name a product on its first variant only
        is_further = (rows["option"] != "") & (_or(rows["title"], rows["product"], rows["parent"]) == "")
        rows["product"] = _or(rows["product"], rows["sku"])[_above(~is_further)]

    def signs(*kinds: str) -> Any:
        """One row of signs for each column of these kinds, above a row of zeros."""
        found: list[Integers] = [np.zeros(len(rows["sku"]), np.int8)]
        for role in (role for role in sorted(rows) if role.startswith(kinds) and rows[role].any()):
            column, said = read_stock(rows[role], role, table.columns.get(role, role), declared)
            found.append(column)
            words.extend(said)
        return np.stack(found)

    # Any one column can withdraw a product, and any one warehouse can supply it.
    offered, stocked = signs("state", "published", "withdrawn"), signs("in_stock")
    check_understood(words, size, "that a product can be bought")
    regular, reduced = (_prices(rows[role]) for role in ("price", "sale_price"))
    rows = {role: rows[role] for role in (*_ROLES, "added")} | {
        "sku": _or(rows["sku"], rows["row_id"]),
        "category": _or(rows["category"], rows["other_category"]),
        "description": _or(rows["description"], rows["summary"]),
        "price": np.where(
            (reduced > 0) & _is_sale_on(rows), reduced, np.where(regular >= 0, regular, np.nan)
        ),
        "offered": np.where(offered.min(axis=0) < 0, -1, offered.max(axis=0)),
        "stocked": np.where(stocked.max(axis=0) > 0, 1, stocked.min(axis=0)),
        "tells_stock": stocked.any(axis=0),
        "is_bundle": rows["kind"] == "bundle",
        "has_parent_rows": np.full(len(regular), table.source.name in _WITH_PARENT_ROWS),
    }
    if table.source in (SHOPIFY, SHOPIFY_INVENTORY):
        rows |= _shopify(rows, "tracker" in table.columns)
    return rows, words


def _cells(table: Table) -> Rows:
    roles = sorted(table.roles - {"added"})
    selected = "".join(f"coalesce(\"{role}\", '') AS _{role}, " for role in roles)
    added = f"coalesce({times.seconds(table, 'added')}, {NO_TIME})"
    found = table.arrow(lambda rows: f"SELECT {selected} {added} AS _added FROM {rows}")
    for reason, (_, line) in table.faults.items():
        # A lost row could put a sold-out product on offer.
        raise InputError(f"Cannot read {table.place(line)}: {reason}. Mend it, or export the products again.")
    rows: Rows = dict.fromkeys(_ROLES, np.full(len(found), "", object))
    for role in roles:
        cells = found[f"_{role}"].to_pylist()
        if role in _IDS:
            rows[role] = np.array([*map(item_name, without_float_marks(cells))], object)
        else:
            rows[role] = np.array([unicodedata.normalize("NFC", cell).strip() for cell in cells], object)
    return rows | {"added": np.array(found["_added"].to_pylist(), np.int64)}


def _prices(cells: Texts) -> Floats:
    texts, index = distinct(cells.tolist())
    return amounts(texts)[index]


def _is_sale_on(rows: Rows) -> Flags:
    """An export keeps the price of a sale that is over or still to come. The last day counts."""
    start, end = (
        np.array([parse(cell, DateOrder.MONTH_FIRST) or np.nan if cell else blank for cell in rows[role]])
        for role, blank in (("sale_start", 0), ("sale_end", np.inf))
    )
    is_on: Flags = (start <= time.time()) & (time.time() < end + 86_400)
    return is_on


def _shopify(rows: Rows, tells_tracking: bool) -> Rows:
    """Shopify sells a variant whatever its stock if that is not tracked, or if its policy says so."""
    sells_anyway = np.array([policy.lower() in ("continue", "true") for policy in rows["policy"]], bool)
    sells_anyway |= tells_tracking & (rows["tracker"] == "")
    is_variant = _or(rows["sku"], rows["option"], rows["in_stock"]) != ""  # other rows only add an image
    pages = np.array([f"/products/{quote(handle)}" for handle in rows["product"]], object)
    return {
        "link": _or(rows["link"], pages),
        "stocked": np.where(is_variant & sells_anyway, 1, rows["stocked"]),
    }


def _magento(rows: Rows) -> Rows:
    """A configurable product lists its children. The row of a store view only overrides the default one."""
    if (is_default := rows["store_view"] == "").any():
        rows = {role: cells[is_default] for role, cells in rows.items()}
    parents = {
        child.strip(): sku
        for sku, children in zip(rows["sku"], rows["children"], strict=True)
        for child in re.findall(r"(?:^|[|,])sku=([^|,]+)", children)
    }
    parent = np.array([parents.get(sku, "") for sku in rows["sku"]], object)
    is_only_a_part = (parent == "") & np.isin(rows["visibility"], ("Not Visible Individually", "1"))
    paths = [
        re.sub(r"(^|,)Default Category(/|,|$)", r"\1", cell).replace("/", " > ") for cell in rows["category"]
    ]
    is_stored = np.array([image.startswith("/") for image in rows["image"]], bool)
    return rows | {
        "parent": parent,
        "kind": np.where(rows["option"] != "", "bundle", rows["kind"]),  # options lengthen a SKU as parts do
        "in_stock": np.where((rows["tracker"] == "0") & (rows["policy"] == "0"), "1", rows["in_stock"]),
        "state": np.where(is_only_a_part, "Not Visible Individually", rows["state"]),
        "category": np.array(paths, object),
        "link": np.where(rows["link"] != "", "/" + rows["link"] + ".html", ""),
        "image": np.where(is_stored, "/media/catalog/product" + rows["image"], rows["image"]),
    }


def _bigcommerce(rows: Rows) -> Rows:
    """Variants stand under their product, which says whether its own stock counts, or theirs, or none."""
    is_sold = np.isin(rows["kind"], ("Product", "SKU", "Variant"))  # other rows hold rules or images
    rows = {role: cells[is_sold] for role, cells in rows.items()}
    above = _above(is_product := rows["kind"] == "Product")
    tracked = rows["tracker"][above]
    own, theirs = np.isin(tracked, ("product", "by product", "")), np.isin(tracked, ("variant", "by option"))
    return rows | {
        "parent": np.where(is_product, "", _or(rows["sku"], rows["row_id"])[above]),
        "in_stock": np.where(np.where(is_product, own, theirs), rows["in_stock"], ""),
        "price": _or(rows["price"], rows["price"][above]),
        "sale_price": _or(rows["sale_price"], np.where(rows["price"] == "", rows["sale_price"][above], "")),
    }


def _above(opens: Flags) -> Integers:
    """For each row, the nearest one at or above it that `opens` a product."""
    return np.maximum.accumulate(np.where(opens, np.arange(len(opens)), 0))


def _or(cells: Texts, *others: Texts) -> Texts:
    """Each row's first cell that is filled."""
    return np.where(cells != "", cells, _or(*others)) if others else cells
