"""A store's whole purchase history, in the store's own IDs."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shared.arrays import Flags, Integers, Texts
from shared.tables.tally import Tally

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Catalog:
    """What is known of each item. Every array is aligned with `Orders.item_ids`; '' is unknown."""

    titles: Texts
    links: Texts
    categories: Texts
    available: Flags
    variants: dict[str, str] = field(default_factory=dict)
    """The item that each variant's SKU belongs to."""
    unlisted: int = 0
    """How many of the items a product export was given for and did not list."""


@dataclass(frozen=True)
class Referrals:
    """Which items were bought after arriving from which referrer host or campaign."""

    names: Texts
    counts: "csr_array"
    """Names by items: the number of orders."""


@dataclass(frozen=True)
class Export:
    """How one file or table was understood."""

    name: str
    source: str
    columns: dict[str, str]
    """The column that was taken for each role."""


@dataclass(frozen=True)
class Orders:
    customer_ids: Texts
    """As the store last spelt them."""
    customer_keys: Texts
    """The same customers after `shared.identity.normalize`: distinct and sorted."""
    item_ids: Texts
    """Distinct and sorted."""
    purchases: "csr_array"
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
