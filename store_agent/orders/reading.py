"""Reads a store's exports into its purchase history."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from shared import identity
from shared.arrays import Flags, Integers
from shared.errors import InputError
from shared.progress import Progress, silent
from shared.tables.inputs import Inputs, expand
from shared.tables.reading import load_table, naming
from shared.tables.sources import Expected
from shared.tables.table import Table
from shared.tables.tally import Tally
from shared.tables.workspace import workspace
from store_agent.orders import assembly, customers
from store_agent.orders.cells import REASONS, Skip, is_charge
from store_agent.orders.history import Export, Orders
from store_agent.orders.lines import Lines, Vocabulary, Words, read_lines
from store_agent.orders.names import MAX_ID, item_name
from store_agent.orders.options import OrderOptions
from store_agent.orders.products import Products, read_products
from store_agent.orders.sources import SOURCES
from store_agent.orders.verdicts import fill_orders, judge

_ROUNDED = "\0"
"""Stands for an ID that has lost digits, which is an error only if a line depends on it."""


def read_orders(
    sources: Inputs,
    options: OrderOptions = OrderOptions(),  # noqa: B008
    *,
    needs_times: bool = False,
    erased: customers.Erased | None = None,
    progress: Progress = silent,
) -> Orders:
    """Read paths, folders or pandas, Polars and Arrow tables. They may overlap, and come in any order.

    With `needs_times`, a time that is missing or ambiguous is an error instead of `NO_TIME`.
    `erased` is given each customer's key, and is true for those who must be left out.
    """
    identity.check_region(options.phone_region)
    words, tables, parts = Words(), [], []
    with workspace() as space:
        products = read_products(space, options.catalog) if options.catalog else Products()
        expected = Expected(SOURCES, options.columns)
        for number, given in enumerate(expand(sources)):
            tables.append(load_table(space, given, expected, options.encoding, options.sheet, progress))
            with naming(tables[-1].label):
                parts.append(read_lines(tables[-1], number, words, options, needs_times))
        files = _Files(tables, [part.record for part in parts])
        lines = Lines.joined(parts)
        del parts

        spellings, item_texts = words.customers.texts, words.items.texts
        keys = _Names(spellings, lambda raw: identity.normalize(raw, options.phone_region) or "")
        skus = _Names(item_texts, item_name)
        lines = fill_orders(
            replace(
                lines, customer=keys.named(lines.customer), other_customer=keys.named(lines.other_customer)
            )
        )
        spelt = np.where(lines.customer > 0, lines.customer, lines.other_customer)
        customer = keys.of(spelt, files)
        sku = skus.of(np.where(skus.named(lines.item) > 0, lines.item, lines.title), files)

        faults = [
            customers.fault(raw, keys.texts[key], erased) or 0
            for raw, key in zip(spellings, keys.numbers.tolist(), strict=True)
        ]
        unfit = np.array(faults, np.int8)[spelt]
        too_long = np.array([len(text) > MAX_ID for text in skus.texts])[sku]
        verdict = judge(
            lines,
            customer,
            sku,
            {
                Skip.NO_CUSTOMER: unfit == Skip.NO_CUSTOMER,
                Skip.ERASED: unfit == Skip.ERASED,
                Skip.NO_ITEM: sku == 0,
                Skip.LONG_ID: (unfit == Skip.LONG_ID) | too_long,
            },
        )
        items = [*map(products.product_of, skus.texts)] if products.by_id else skus.texts
        charges = np.array([is_charge(text.strip()) for text in item_texts])[
            np.where(lines.title > 0, lines.title, lines.item)
        ]
        unlisted = np.array([item not in products.by_id for item in items])[sku]
        verdict[(verdict == 0) & charges & unlisted] = Skip.CHARGE

        tally = files.tally(verdict)
        if not tally.used:
            raise InputError(f"The orders hold no purchases. {' '.join(' '.join(tally.lines()).split())}.")
        used = np.flatnonzero(verdict == 0)
        listed = {}
        if options.customers:
            listed = customers.read_customers(
                space,
                options.customers,
                columns=[table.columns["customer"] for table in tables if "customer" in table.columns],
                buyers=keys.texts[1:],
                phone_region=options.phone_region,
                erased=erased,
                tally=tally,
            )

    customer_keys, rows = assembly.sorted_names(keys.texts, customer[used], listed)
    item_ids, columns = assembly.sorted_names(items, sku[used])
    if options.catalog and products.by_id.keys().isdisjoint(item_ids):
        raise InputError(
            f"{options.catalog} lists none of the items in the orders. Check that both have the same SKUs."
        )
    time = lines.time[used]
    raws = assembly.latest_texts(rows, len(customer_keys), time, spelt[used], spellings)
    titles = assembly.latest_texts(columns, len(item_ids), time, lines.title[used], item_texts)
    pairs = assembly.pairs(rows, columns, time, (len(customer_keys), len(item_ids)))
    variants = products.by_sku | dict(zip(skus.texts, items, strict=True)) if products.by_id else {}
    arrivals = [lines.referrer[used], lines.campaign[used]]
    return Orders(
        customer_ids=np.array(
            [
                customers.spelling(raw, key) if raw else listed[key]
                for raw, key in zip(raws, customer_keys, strict=True)
            ],
            np.str_,
        ),
        customer_keys=np.array(customer_keys, np.str_),
        item_ids=np.array(item_ids, np.str_),
        purchases=pairs.purchases,
        first_times=pairs.first_times,
        last_times=pairs.last_times,
        catalog=assembly.catalog(item_ids, titles, products, variants),
        referrals=assembly.referrals(
            words.referrals.texts, arrivals, lines.order[used], columns, len(item_ids)
        ),
        phone_region=options.phone_region,
        tally=tally,
        exports=tuple(Export(table.label, table.source.name, table.columns) for table in tables),
    )


class _Files:
    """Leads from a line back to its file."""

    def __init__(self, tables: Sequence[Table], records: Sequence[Integers]) -> None:
        self._files = list(zip(tables, records, strict=True))
        self._ends = np.cumsum([len(part) for part in records])

    def tally(self, verdict: Integers) -> Tally:
        tally = Tally()
        for (table, records), part in zip(self._files, np.split(verdict, self._ends[:-1]), strict=True):
            counts = np.bincount(part, minlength=len(Skip) + 1).tolist()
            reasons = [reason for reason in Skip if counts[reason]]
            first = {REASONS[reason]: int(records[part == reason].min()) for reason in reasons}
            tally.add(table, used=counts[0], skipped={REASONS[r]: counts[r] for r in reasons}, first=first)
        return tally

    def place(self, lines: Flags) -> str:
        for (table, records), part in zip(self._files, np.split(lines, self._ends[:-1]), strict=True):
            if part.any():
                return table.places([int(records[part].min())], len(records))[0]
        return ""


class _Names:
    """What each spelling of an ID comes to under a rule. Spellings of the same name get the same number."""

    def __init__(self, spellings: Sequence[str], rule: Callable[[str], str]) -> None:
        self._refusal = ""
        names = []
        for spelling in spellings:
            try:
                names.append(rule(spelling))
            except InputError as error:
                self._refusal = str(error)
                names.append(_ROUNDED)
        vocabulary = Vocabulary()
        self.numbers = vocabulary.numbers(names)
        self.texts = vocabulary.texts

    def named(self, spellings: Integers) -> Integers:
        """The spellings, with 0 for those that name nothing."""
        return spellings * (self.numbers[spellings] > 0)

    def of(self, spellings: Integers, files: _Files) -> Integers:
        numbers = self.numbers[spellings]
        if self._refusal and (rounded := numbers == self.texts.index(_ROUNDED)).any():
            raise InputError(f"Cannot use {files.place(rounded)}. {self._refusal}")
        return numbers
