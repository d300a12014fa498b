"""What a store's files hold, for its operator to check before training."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shared import identity
from shared.arrays import NO_TIME
from shared.progress import Progress, silent
from shared.tables.inputs import Inputs
from shared.tables.tally import Tally
from store_agent.orders.exports import Export
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_orders


@dataclass(frozen=True)
class Inspection:
    """What `store-agent inspect` reports."""

    customers: int
    items: int
    purchases: int
    """Distinct pairs of a customer and an item."""
    skipped: dict[str, int]
    first_skipped: dict[str, str]
    rows_read: int
    rows_used: int
    cold_customers: int
    identifiers: dict[str, int]
    """Customers by `shared.identity.kind`."""
    first_day: str | None
    last_day: str | None
    untimed_purchases: int
    titled_items: int
    unavailable_items: int
    unlisted_items: int
    unsold_items: int
    """Products that only the catalog has. The other counts of items leave them out."""
    variants: int
    referrals: int
    exports: tuple[Export, ...]

    def lines(self) -> list[str]:
        """The report, for an operator."""
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.identifiers.items())
        days = f", from {self.first_day} to {self.last_day}" if self.first_day else ""
        details = {
            "Customers who have bought nothing": self.cold_customers,
            "Purchases without a time": self.untimed_purchases,
            "Items with a title": self.titled_items,
            "Items that are not available": self.unavailable_items,
            "Items missing from the catalog": self.unlisted_items,
            "Products in the catalog that nobody has bought": self.unsold_items,
            "Variants grouped into items": self.variants,
            "Referrers and campaigns": self.referrals,
        }
        return [
            *(line for export in self.exports for line in _described(export)),
            f"Customers: {self.customers:,} ({kinds})",
            f"Items: {self.items:,}",
            f"Purchases: {self.purchases:,}{days}",
            *(f"{label}: {count:,}" for label, count in details.items() if count),
            *Tally(self.rows_used, self.skipped, self.first_skipped).lines(),
            *(f"Note: {export.name}: {note}" for export in self.exports for note in export.notes),
        ]


def inspect(
    sources: Inputs, options: OrderOptions = OrderOptions(), *, progress: Progress = silent
) -> Inspection:
    """Read the orders as training would, and count what is in them."""
    orders = read_orders(sources, options, progress=progress)
    timed, sold = orders.last_times != NO_TIME, orders.sold
    catalog = orders.catalog
    return Inspection(
        customers=len(orders.customer_keys),
        items=int(sold.sum()),
        purchases=int(orders.purchases.nnz),
        skipped=orders.tally.skipped,
        first_skipped=orders.tally.first,
        rows_read=orders.tally.read,
        rows_used=orders.tally.used,
        cold_customers=int((np.diff(orders.purchases.indptr) == 0).sum()),
        identifiers=dict(Counter(map(identity.kind, orders.customer_keys.tolist())).most_common()),
        first_day=_day(orders.first_times[timed].min()) if timed.any() else None,
        last_day=_day(int(orders.last_times.max())) if timed.any() else None,
        untimed_purchases=int((~timed).sum()),
        titled_items=int((catalog.titles != "")[sold].sum()),
        unavailable_items=int((catalog.listed & ~catalog.available)[sold].sum()),
        unlisted_items=catalog.unlisted,
        unsold_items=int((~sold).sum()),
        variants=len(orders.catalog.variants),
        referrals=len(orders.referrals.names),
        exports=orders.exports,
    )


def _described(export: Export) -> Iterator[str]:
    columns = ", ".join(f"{role} = {column}" for role, column in export.columns.items())
    yield f"{export.name}: {export.source} ({columns})" if columns else f"{export.name}: empty"
    for word in export.words:
        yield f"  {word.column}: {word.rows:,} '{word.word}' -> {word.meaning}"


def _day(seconds: int) -> str:
    return str(np.datetime64(int(seconds), "s").astype("datetime64[D]"))
