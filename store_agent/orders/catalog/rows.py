"""The rows of product exports, brought into one shape whatever their source."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from shared.arrays import NO_TIME, Flags, Texts
from shared.errors import InputError
from shared.tables import times
from shared.tables.inputs import Input, label_of
from shared.tables.reading import load_table, naming
from shared.tables.sources import Expected, plain
from shared.tables.table import Table
from shared.tables.workspace import Workspace
from store_agent.orders.catalog.feeds import read_feed
from store_agent.orders.catalog.sources import CATALOG_SOURCES, SHOPIFY
from store_agent.orders.history import Export
from store_agent.orders.lines.values import amounts, is_set, quantity
from store_agent.orders.names import MAX_ID, item_name, without_float_marks

Rows = dict[str, Any]
"""An array for each role, with an entry for each row. Text is '' where a row says nothing."""

_IDS = ("product", "parent", "sku", "row_id")
_ROLES = sorted({role for source in CATALOG_SOURCES for role in source.columns} - {"added"})
_NO = frozenset(
    {"no", "n", "false", "outofstock", "soldout", "unavailable", "discontinued", "notavailable"}
    | {"draft", "archived", "private", "hidden", "inactive", "disabled", "deleted", "unlisted"}
)


def read_rows(space: Workspace, catalogs: Sequence[Input]) -> tuple[Rows, tuple[Export, ...]]:
    """The rows of all the files, each with the ID of its `product`; and how each file was understood."""
    files, exports = [], []
    for given in catalogs:
        with naming(label := label_of(given)):
            feed = read_feed(given, space.folder / space.name()) if isinstance(given, Path) else None
            table = load_table(space, given if feed is None else feed, Expected(CATALOG_SOURCES, flag=""))
            files.append(_read(table))
            exports.append(Export(label, table.source.name, table.columns))
    rows = {role: np.concatenate([file[role] for file in files]) for role in files[0]}
    by_row_id = {
        f"id:{row_id}": sku for row_id, sku in zip(rows["row_id"], rows["sku"], strict=True) if row_id
    }
    parents = [parent and is_set(parent) and by_row_id.get(parent, parent) for parent in rows["parent"]]
    rows["product"] = _or(
        np.array([parent or "" for parent in parents], object), rows["product"], rows["sku"]
    )
    usable = np.array([0 < len(product) <= MAX_ID for product in rows["product"]], bool)
    if not usable.any():
        raise InputError("The catalog lists no products. Export it again.")
    return {role: cells[usable] for role, cells in rows.items()}, tuple(exports)


def says_no(cells: Texts) -> Flags:
    """Whether each cell says that a product is withdrawn or has no stock."""
    meaning = {cell: plain(cell) in _NO or quantity(cell, ",") <= 0 for cell in set(cells)}
    return np.array([meaning[cell] for cell in cells], bool)


def _read(table: Table) -> Rows:
    roles = [role for role in _ROLES if role in table.roles]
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
    regular, reduced = (amounts(rows[role].tolist()) for role in ("price", "sale_price"))
    rows |= {
        "sku": _or(rows["sku"], rows["row_id"]),
        "category": _or(rows["category"], rows["other_category"]),
        "description": _or(rows["description"], rows["summary"]),
        "price": np.where(reduced > 0, reduced, np.where(regular >= 0, regular, np.nan)),
        "added": np.array(found["_added"].to_pylist(), np.int64),
        "has_parent_rows": np.full(len(found), "row_id" in roles),
    }
    return rows | _shopify(rows, "tracker" in table.columns) if table.source is SHOPIFY else rows


def _shopify(rows: Rows, tells_tracking: bool) -> Rows:
    """Shopify sells a variant whatever its stock if that is not tracked, or if its policy says so."""
    sells_anyway = np.array([policy.lower() in ("continue", "true") for policy in rows["policy"]], bool)
    sells_anyway |= tells_tracking & (rows["tracker"] == "")
    is_variant = _or(rows["sku"], rows["option"], rows["in_stock"]) != ""  # other rows only add an image
    pages = np.array([f"/products/{quote(handle)}" for handle in rows["product"]], object)
    return {
        "link": _or(rows["link"], pages),
        "in_stock": np.where(is_variant & sells_anyway, "yes", rows["in_stock"]),
    }


def _or(cells: Texts, *others: Texts) -> Texts:
    """Each row's first cell that is filled."""
    return np.where(cells != "", cells, _or(*others)) if others else cells
