"""Reads a store's exports into its purchase history."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from shared import identity
from shared.arrays import Texts
from shared.errors import InputError
from shared.progress import Progress, silent
from shared.tables.inputs import Inputs, expand
from shared.tables.reading import load_table, naming
from shared.tables.sources import Expected
from shared.tables.table import Table
from shared.tables.tally import Tally
from shared.tables.workspace import workspace
from store_agent.orders.assembly import assemble
from store_agent.orders.catalog.products import read_products
from store_agent.orders.customers import read_customers
from store_agent.orders.exports import Export
from store_agent.orders.history import Catalog, Orders
from store_agent.orders.lines.classify import classify
from store_agent.orders.lines.ledger import Ledger
from store_agent.orders.lines.read import Lines, Words, read_lines
from store_agent.orders.lines.roles import confirm_roles
from store_agent.orders.lines.skips import Erased, Skip
from store_agent.orders.lines.sources import SOURCES
from store_agent.orders.matrix import Matrix
from store_agent.orders.options import OrderOptions, listed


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
        products = read_products(space, catalogs, options)
        confirm = partial(confirm_roles, named=[role for role, name in options.columns.items() if name])
        expected = Expected(SOURCES, options.columns, ignored=listed(options.ignore_columns), confirm=confirm)
        words, exports = Words(), list[Export]()
        files: list[tuple[Table, Lines]] = []
        for given in inputs:
            table = load_table(space, given, expected, options.encoding, options.sheet, progress)
            with naming(table.label), ThreadPoolExecutor(1) as thread:
                # SciPy takes a tenth of a second to import. While a file is read, no other import races it.
                if isinstance(given, Path):
                    thread.submit(import_module, "scipy.sparse")
                lines, export = read_lines(table, words, options, needs_times)
            files.append((table, lines))
            exports.append(export)
        ledger = Ledger(files, words, options.phone_region)
        del files, lines

        skips, by_guests, kept = classify(ledger, products, erased)
        tally = ledger.tally(skips)
        if not tally.used:
            raise _no_purchases(tally)
        cold = read_customers(space, lists, ledger, options.phone_region, erased, tally) if lists else {}

    orders = assemble(ledger, skips == 0, by_guests, kept, cold, products)
    if catalogs and not orders.catalog.listed[orders.sold].any():
        raise InputError(
            "The catalog lists none of the items in the orders. Check that both have the same SKUs."
        )
    return replace(
        orders, phone_region=options.phone_region, tally=tally, exports=(*exports, *products.exports)
    )


def read_catalog(
    sources: Inputs,
    item_ids: Iterable[str] = (),
    options: OrderOptions = OrderOptions(),
    on_note: Callable[[str], object] = lambda note: None,
) -> tuple[Texts, Catalog]:
    """Read a catalog without orders. The items are its products and `item_ids`, sorted."""
    with workspace() as space:
        products = read_products(space, expand(sources), options)
    for export in products.exports:
        for note in export.notes:
            on_note(f"{export.name}: {note}")
    items = sorted({*products.ids, *item_ids})
    return np.array(items, object), products.catalog_of(items)


def _no_purchases(tally: Tally) -> NoPurchasesError:
    if not tally.read:
        return NoPurchasesError("The orders hold no purchases: the files have no rows. Export them again.")
    causes = ", ".join(line.strip() for line in tally.lines()[1:])
    message = f"The orders hold no purchases. Every row was skipped: {causes}."
    if Skip.OTHER_EVENT in tally.skipped:
        message += " If one of the events is a purchase, name it with --purchase-words."
    return NoPurchasesError(message)
