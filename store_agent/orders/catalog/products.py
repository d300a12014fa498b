"""A product export: which SKUs are variants of one product, and what is known of each product."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from shared.errors import InputError, LimitError
from shared.tables.inputs import Input, label_of
from shared.tables.reading import load_table, naming
from shared.tables.sources import Expected, plain
from shared.tables.table import Table
from shared.tables.workspace import Workspace
from store_agent.orders.catalog.feeds import read_feed
from store_agent.orders.catalog.sources import CATALOG_SOURCES, SHOPIFY
from store_agent.orders.lines.values import is_set, quantity
from store_agent.orders.names import MAX_ID, item_name, without_float_marks

MAX_LINK = 500
MAX_CATEGORY = 2_000
"""Categories are never cut, since a filter on one that was lost would not hold."""

_IDS = ("product", "parent", "sku", "row_id")
_composed = functools.partial(unicodedata.normalize, "NFC")
_NO = frozenset(
    {"no", "n", "false", "outofstock", "soldout", "unavailable", "discontinued", "notavailable"}
    | {"draft", "archived", "private", "hidden", "inactive", "disabled", "deleted", "unlisted"}
)

Row = dict[str, str]
"""A row's filled cells, by role."""


@dataclass(frozen=True)
class Product:
    title: str = ""
    link: str = ""
    category: str = ""
    available: bool = True


@dataclass(frozen=True)
class Products:
    by_id: dict[str, Product] = field(default_factory=dict)
    by_sku: dict[str, str] = field(default_factory=dict)
    by_title: dict[str, str] = field(default_factory=dict)
    """Only titles that one product has, or just one that is on sale."""

    def product_of(self, item: str) -> str:
        """An order line without a SKU has a name such as 'Shirt - Red / M' in its place."""
        if item in self.by_sku or item in self.by_id:
            return self.by_sku.get(item, item)
        titles = (
            item[: cut.start()] for cut in reversed([*re.finditer(" [-\u2013] |$", item[: MAX_ID + 1])])
        )
        return next((self.by_title[title] for title in titles if title in self.by_title), item)


def read_products(space: Workspace, catalogs: Sequence[Input]) -> Products:
    rows: list[Row] = []
    for given in catalogs:
        with naming(label_of(given)):
            feed = read_feed(given, space.folder / space.name()) if isinstance(given, Path) else None
            table = load_table(space, given if feed is None else feed, Expected(CATALOG_SOURCES, flag=""))
            rows += _rows(table)
    by_row_id = {f"id:{row['row_id']}": row["sku"] for row in rows if "row_id" in row}
    members: dict[str, list[Row]] = {}
    for row in rows:
        parent = row["parent"] if is_set(row.get("parent", "")) else row.get("product", "")
        if 0 < len(product := by_row_id.get(parent, parent) or row.get("sku", "")) <= MAX_ID:
            members.setdefault(product, []).append(row)
    by_id = {product: _product(product, rows) for product, rows in members.items()}
    # A draft or archived copy of a product often keeps its SKUs and title. Those on sale come last, and win.
    ranked = sorted(by_id, key=lambda name: by_id[name].available)
    rivals = Counter((product.title, product.available) for product in by_id.values())
    titled = {by_id[name].title: name for name in ranked}
    return Products(
        by_id,
        {row["sku"]: name for name in ranked for row in members[name] if "sku" in row},
        {
            title: name
            for title, name in titled.items()
            if title and rivals[title, by_id[name].available] == 1
        },
    )


def _rows(table: Table) -> list[Row]:
    roles = sorted(table.roles)
    selected = ", ".join(f"coalesce(\"{role}\", '')" for role in roles)
    records = table.scan(lambda rows: f"SELECT {selected} FROM {rows}")
    for reason, (_, line) in table.faults.items():
        # A lost row could put a sold-out product on offer.
        raise InputError(f"Cannot read {table.place(line)}: {reason}. Mend it, or export the products again.")
    columns = [
        map(item_name, without_float_marks(cells)) if role in _IDS else map(str.strip, map(_composed, cells))
        for role, cells in zip(roles, zip(*records, strict=True), strict=False)
    ]
    rows = []
    for record in zip(*columns, strict=True):
        row = {role: cell for role, cell in zip(roles, record, strict=True) if cell}
        if "row_id" in row:
            row.setdefault("sku", row["row_id"])
        rows.append(_shopify_row(row, "tracker" in table.columns) if table.source is SHOPIFY else row)
    return rows


def _shopify_row(row: Row, tells_tracking: bool) -> Row:
    row.setdefault("link", f"/products/{quote(row.get('product', ''))}")
    sells_anyway = row.get("policy", "").lower() in ("continue", "true") or (
        tells_tracking and "tracker" not in row
    )
    if row.keys() & {"sku", "option", "in_stock"}:  # other rows only add an image
        row["in_stock"] = "yes" if sells_anyway else row.get("in_stock", "yes")
    return row


def _product(name: str, rows: list[Row]) -> Product:
    """The product's own row speaks for it, or else its first. It is available if any variant is."""
    own = next((row for row in rows if row.get("sku") == name), rows[0])

    first = {role: cell for row in (*reversed(rows), own) for role, cell in row.items()}

    def on_sale(variant: Row) -> bool:
        parent = own if "row_id" in own else {}
        cells = [variant.get(role) or first.get(role, "") for role in ("state", "published")]
        cells += [parent.get("state", ""), parent.get("published", ""), variant.get("in_stock", "")]
        return not any(map(_says_no, cells))

    variants = [row for row in rows if row.keys() & {"sku", "in_stock"}]
    if "row_id" in own and len(rows) > 1:  # WooCommerce's parent row is not itself for sale
        variants.remove(own)
    link, category = first.get("link", ""), first.get("category", first.get("other_category", ""))
    if len(category) > MAX_CATEGORY:
        raise LimitError(
            f"A product's categories take over {MAX_CATEGORY:,} characters. Shorten them in the catalog."
        )
    return Product(
        title=first.get("title", ""),
        link=link if len(link) <= MAX_LINK and re.match(r"https?://|/", link, re.IGNORECASE) else "",
        category=category,
        available=any(map(on_sale, variants or rows)),
    )


@functools.lru_cache(maxsize=1024)
def _says_no(cell: str) -> bool:
    return plain(cell) in _NO or quantity(cell, ",") <= 0
