"""Reads a store's exports into its purchase history."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from shared import identity
from shared.arrays import Texts
from shared.errors import InputError
from shared.progress import Progress, silent
from shared.tables.inputs import Inputs, expand
from shared.tables.reading import load_table, naming
from shared.tables.sources import Expected
from shared.tables.table import Table
from shared.tables.workspace import workspace
from store_agent.orders.assembly import assemble
from store_agent.orders.catalog.products import read_products
from store_agent.orders.customers import Erased, read_customers
from store_agent.orders.history import Catalog, Export, Orders
from store_agent.orders.lines.classify import classify
from store_agent.orders.lines.ledger import Ledger
from store_agent.orders.lines.read import Lines, Words, read_lines
from store_agent.orders.matrix import Matrix
from store_agent.orders.options import OrderOptions
from store_agent.orders.sources import SOURCES


class NoPurchasesError(InputError):
    """The files could be read, but none of their rows is a purchase."""


def read_orders(
    sources: Inputs,
    options: OrderOptions = OrderOptions(),
    *,
    needs_times: bool = False,
    erased: Erased | None = None,
    progress: Progress = silent,
) -> Orders:
    """Read paths, folders, a `Matrix`, or pandas, Polars and Arrow tables. They may overlap, in any order.

    With `needs_times`, a time that is unreadable or ambiguous is an error instead of `NO_TIME`.
    `erased` is given each customer's key, and is true for those who must be left out.
    """
    identity.check_region(options.phone_region)
    catalogs = [] if options.catalog is None else expand(options.catalog)
    lists = [] if options.customers is None else expand(options.customers)
    inputs = expand(sources, besides=[*catalogs, *lists])
    lists += [given.cold_customers() for given in inputs if isinstance(given, Matrix)]
    with workspace() as space:
        products = read_products(space, catalogs)
        expected, words = Expected(SOURCES, options.columns), Words()
        files: list[tuple[Table, Lines]] = []
        for given in inputs:
            table = load_table(space, given, expected, options.encoding, options.sheet, progress)
            with naming(table.label):
                files.append((table, read_lines(table, words, options, needs_times)))
        ledger = Ledger(files, words, options.phone_region)
        del files

        skips, by_guests = classify(ledger, products, erased)
        tally = ledger.tally(skips)
        if not tally.used:
            causes = ", ".join(line.strip() for line in tally.lines()[1:])
            raise NoPurchasesError(
                f"The orders hold no purchases. Every row was skipped: {causes}."
                if causes
                else "The orders hold no purchases: the files have no rows. Export them again."
            )
        listed = read_customers(space, lists, ledger, options.phone_region, erased, tally) if lists else {}

    orders = assemble(ledger, skips == 0, by_guests, listed, products)
    if catalogs and not orders.catalog.listed[orders.sold].any():
        raise InputError(
            "The catalog lists none of the items in the orders. Check that both have the same SKUs."
        )
    exports = tuple(Export(table.label, table.source.name, table.columns) for table in ledger.tables)
    return replace(orders, phone_region=options.phone_region, tally=tally, exports=exports)


def read_catalog(sources: Inputs, item_ids: Iterable[str] = ()) -> tuple[Texts, Catalog]:
    """Read a catalog without orders. The items are its products and `item_ids`, sorted."""
    with workspace() as space:
        products = read_products(space, expand(sources))
    items = sorted({*products.ids, *item_ids})
    return np.array(items, object), products.catalog_of(items)
