"""A store's whole purchase history, in the store's own IDs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from shared.arrays import NO_TIME, Flags, Floats, Integers, Texts
from shared.tables.tally import Tally
from store_agent.orders.exports import Export
from store_agent.orders.groups import group, highest, in_order

if TYPE_CHECKING:  # `read_orders` imports SciPy while it waits for DuckDB
    from scipy.sparse import csr_array

_DERIVED: Any = None
"""The default of a field that `__post_init__` fills in."""


@dataclass(frozen=True)
class Purchases:
    """One entry for each purchased line, in order of time, with an order's lines together. Read-only."""

    customer: Integers
    """The customer's row, or -1 for a guest."""
    item: Integers
    time: Integers
    """`NO_TIME` where it is unknown. Such lines come first."""
    order: Integers
    """A number from 0 that the lines of one order share. It never falls."""
    quantity: Floats
    amount: Floats
    """What the whole line cost, or NaN."""
    rating: Floats
    """On the store's own scale, or NaN."""
    referrer: Integers
    """An index into `Referrals.names`, or -1; and so is `campaign`."""
    campaign: Integers

    @classmethod
    def of(
        cls,
        customer: ArrayLike,
        item: ArrayLike,
        time: ArrayLike = NO_TIME,
        *,
        order: ArrayLike | None = None,
        quantity: ArrayLike = 1,
        amount: ArrayLike = np.nan,
        rating: ArrayLike = np.nan,
        referrer: ArrayLike = -1,
        campaign: ArrayLike = -1,
    ) -> Purchases:
        """Sort lines and number their orders. A single value holds for every line.

        One customer's lines at one time are one order, unless their `order` numbers differ; a negative
        number is none. A line that has no number, and no time or no customer, is an order by itself.
        """

        def column(values: ArrayLike, dtype: type) -> Any:
            return np.broadcast_to(np.asarray(values, dtype), np.shape(item))

        customers, times = column(customer, np.int32), column(time, np.int64)
        numbers = column(-1 if order is None else order, np.int64)
        timed = times != NO_TIME
        keys = [np.where(timed, times - (times.min(where=timed, initial=0) - 1), 0), customers + 1]
        if (numbers >= 0).any():
            keys.append(group(numbers))
        if (alone := (numbers < 0) & ~(timed & (customers >= 0))).any():
            keys.append(np.where(alone, np.cumsum(alone), 0))
        orders = group(*keys)
        lines = cls(
            customers,
            column(item, np.int32),
            times,
            orders.astype(np.int32),
            *(column(values, np.float32) for values in (quantity, amount, rating)),
            *(column(values, np.int32) for values in (referrer, campaign)),
        )
        return lines[in_order(orders)[1]]

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, which: Flags | Integers | slice) -> Purchases:
        size = len(self.item[which])
        columns = (getattr(self, column.name) for column in fields(self))
        # A column that has one value for every line takes no memory, and stays so.
        return Purchases(*(c[which] if c.strides[0] else np.broadcast_to(c[:1], size) for c in columns))


@dataclass(frozen=True)
class Catalog:
    """What is known of each item. Every array is aligned with `Orders.item_ids`; '' is unknown."""

    titles: Texts
    links: Texts
    categories: Texts
    available: Flags
    variants: dict[str, str] = field(default_factory=dict)
    """The item that each variant's SKU belongs to."""
    images: Texts = _DERIVED
    descriptions: Texts = _DERIVED
    """Plain text on one line."""
    prices: Floats = _DERIVED
    """The catalog's price, or else the last one paid, or else NaN."""
    priced: Flags = _DERIVED
    """Whether the price is the catalog's."""
    added: Integers = _DERIVED
    """When the catalog says that the item was added, or `NO_TIME`."""
    listed: Flags = _DERIVED
    """Whether the catalog lists the item. Given a catalog, no other item is available."""

    def __post_init__(self) -> None:
        size = len(self.titles)
        unknown = {
            "images": np.full(size, "", object),
            "descriptions": np.full(size, "", object),
            "prices": np.full(size, np.nan, np.float32),
            "priced": np.zeros(size, bool) if self.prices is None else np.isfinite(self.prices),
            "added": np.full(size, NO_TIME),
            "listed": np.zeros(size, bool),
        }
        for name, values in unknown.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, values)

    @classmethod
    def blank(cls, size: int) -> Catalog:
        """Items of which nothing is known. All are available."""
        nothing = np.full(size, "", object)
        return cls(nothing, nothing, nothing, np.ones(size, bool))

    @property
    def given(self) -> bool:
        """Whether a product export was read."""
        return bool(self.listed.any())

    @property
    def unlisted(self) -> int:
        """How many items the product export, if there is one, does not list."""
        return int((~self.listed).sum()) if self.given else 0

    @property
    def columns(self) -> dict[str, Any]:
        """Each array, by name."""
        return {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}

    def __getitem__(self, which: Flags | Integers) -> Catalog:
        return replace(self, **{name: values[which] for name, values in self.columns.items()})


@dataclass(frozen=True)
class Referrals:
    """Which items were bought after arriving from which referrer host or campaign."""

    names: Texts
    counts: csr_array
    """Names by items: the number of orders."""


@dataclass(frozen=True)
class Orders:
    """Who bought what and when, as single lines and as a matrix, with what is known of the items."""

    customer_ids: Texts
    """As the store last spelt them."""
    customer_keys: Texts
    """The same customers after `shared.identity.normalize`: distinct and sorted."""
    item_ids: Texts
    """Distinct and sorted. A product that only the catalog has is among them."""
    purchases: csr_array
    """Customers by items: float32 ones, sorted int32 indices. A cold customer has an empty row."""
    first_times: Integers
    last_times: Integers
    """When each pair was first and last bought, aligned with `purchases.indices`; or `NO_TIME`."""
    catalog: Catalog
    referrals: Referrals
    phone_region: str | None = None
    """The region under which `customer_keys` were normalised."""
    tally: Tally = field(default_factory=Tally)
    """What became of each row that was read."""
    exports: tuple[Export, ...] = ()
    """The files of orders, and then those of the catalog."""
    lines: Purchases = _DERIVED
    """By default, one line for each pair at its last time."""

    def __post_init__(self) -> None:
        if self.lines is None:
            pairs = self.purchases.tocoo()
            object.__setattr__(self, "lines", Purchases.of(pairs.row, pairs.col, self.last_times))

    @classmethod
    def of(
        cls,
        customer_ids: Texts,
        item_ids: Texts,
        lines: Purchases,
        catalog: Catalog | None = None,
        customer_keys: Texts | None = None,
        referral_names: Sequence[str] | Texts = (),
    ) -> Orders:
        """Work out the matrix, the referrals and the prices paid from `lines`."""
        purchases, first_times, last_times = _pairs(lines, (len(customer_ids), len(item_ids)))
        lines, referrals = _referrals(lines, np.asarray(referral_names, object), len(item_ids))
        return cls(
            customer_ids,
            customer_ids if customer_keys is None else customer_keys,
            item_ids,
            purchases,
            first_times,
            last_times,
            _with_prices_paid(catalog or Catalog.blank(len(item_ids)), lines),
            referrals,
            lines=lines,
        )

    @property
    def sold(self) -> Flags:
        """For each item, whether a customer has bought it. Guests do not count."""
        return np.bincount(self.purchases.indices, minlength=len(self.item_ids)) > 0

    @property
    def notes(self) -> list[str]:
        """What the operator should know of how the files were read, as sentences."""
        return [f"{export.name}: {note}" for export in self.exports for note in export.notes]

    def keeping(self, kept: Flags) -> Orders:
        """The same customers and items, as if only these of `lines` had been bought."""
        lines, names = self.lines[kept], self.referrals.names
        fewer = Orders.of(self.customer_ids, self.item_ids, lines, self.catalog, self.customer_keys, names)
        return replace(fewer, phone_region=self.phone_region, tally=self.tally, exports=self.exports)

    def before(self, time: int) -> Orders:
        """The history as it stood just before `time`, lines without a time included.

        Every row and column stays. An item that the store did not have yet is not available.
        """
        past = self.keeping(self.lines.time < time)
        catalog = past.catalog
        known = catalog.listed & (catalog.added < time)
        known[past.lines.item] = True
        return replace(past, catalog=replace(catalog, available=catalog.available & known))


def _pairs(lines: Purchases, shape: tuple[int, int]) -> tuple[csr_array, Integers, Integers]:
    """The matrix of purchases, and when each was first and last made."""
    from scipy.sparse import csr_array

    # Guests get a row above the first, which is cut off. The sort is stable, so a pair's times ascend.
    keys, order = in_order((lines.customer.astype(np.int64) + 1) * shape[1] + lines.item)
    guests = keys.searchsorted(shape[1])
    keys, times = keys[guests:] - shape[1], lines.time[order[guests:]]
    bounds = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
    starts, ends = bounds[:-1], bounds[1:] - 1
    first, last = times[starts], times[ends]
    if len(partly_timed := np.flatnonzero((first == NO_TIME) & (last != NO_TIME))):
        timed = np.flatnonzero(times != NO_TIME)
        first[partly_timed] = times[timed[timed.searchsorted(starts[partly_timed])]]
    keys = keys[starts]
    offsets = keys.searchsorted(np.arange(shape[0] + 1) * shape[1]).astype(np.int32)
    indices = (keys % shape[1]).astype(np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, offsets), shape), first, last


def _referrals(lines: Purchases, names: Texts, items: int) -> tuple[Purchases, Referrals]:
    """Count each order, even a guest's, once for each item in it. Names that no line has are dropped."""
    from scipy.sparse import csr_array

    if not len(names):
        return lines, Referrals(names, csr_array((0, items), dtype=np.float32))
    arrivals = np.stack([lines.referrer, lines.campaign])
    given = arrivals >= 0
    used, arrivals[given] = np.unique(arrivals[given], return_inverse=True)
    name, line = arrivals[given], np.nonzero(given)[1]
    once = np.unique(group(lines.order[line], name, lines.item[line]), return_index=True)[1]
    counts = np.ones(len(once), np.float32), (name[once], lines.item[line[once]])
    referrals = Referrals(names[used], csr_array(counts, (len(used), items)))
    return replace(lines, referrer=arrivals[0], campaign=arrivals[1]), referrals


def _with_prices_paid(catalog: Catalog, lines: Purchases) -> Catalog:
    """Where the catalog has no price, take the last one paid. A free gift does not set it."""
    paid = np.flatnonzero(lines.amount > 0)
    latest = highest(lines.item[paid], paid, len(catalog.titles))
    latest = latest[latest >= 0]
    prices = np.full(len(catalog.titles), np.nan, np.float32)
    prices[lines.item[latest]] = np.round(lines.amount[latest].astype(float) / lines.quantity[latest], 3)
    return replace(catalog, prices=np.where(catalog.priced, catalog.prices, prices))
