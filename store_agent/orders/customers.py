"""Reads the list of customers who have bought nothing yet."""

from collections import Counter
from collections.abc import Sequence

from shared import identity
from shared.errors import InputError
from shared.tables.inputs import Input
from shared.tables.reading import load_table, naming
from shared.tables.sources import Expected, Headerless, Source
from shared.tables.tally import Tally
from shared.tables.workspace import Workspace
from store_agent.orders.lines.ledger import Ledger
from store_agent.orders.lines.skips import Erased, customer_fault
from store_agent.orders.lines.sources import CUSTOMER_COLUMNS, EMAIL_COLUMNS, NUMBER_COLUMNS, PHONE_COLUMNS
from store_agent.orders.names import spelling

_BARE_LIST = Source(
    "list of customers",
    {"customer": ("customer",)},
    headerless=Headerless(r"""[^\s,;"]*[@\d][^\s,;"]*\s*$""", ("customer",)),
)
_COLUMNS_OF_KIND = {"email": EMAIL_COLUMNS, "phone": PHONE_COLUMNS, "hash": ("hashed email", *EMAIL_COLUMNS)}
_SAMPLED_KEYS = 1_000


def read_customers(
    space: Workspace,
    lists: Sequence[Input],
    ledger: Ledger,
    phone_region: str | None,
    erased: Erased | None,
    tally: Tally,
) -> dict[str, str]:
    """Each listed customer's spelling, by key.

    A list often has several IDs for each person. The one to take is the one that the orders have:
    addresses or phones if they have those, or else a column of the same name.
    """
    buyers = ledger.keys.texts[1:]
    same_names = [table.columns["customer"] for table in ledger.tables if "customer" in table.columns]
    kinds = Counter(map(identity.kind, buyers[:: len(buyers) // _SAMPLED_KEYS + 1]))
    alike = _COLUMNS_OF_KIND.get(kinds.most_common(1)[0][0], ())
    names = (*alike, *same_names, *NUMBER_COLUMNS, "id", *CUSTOMER_COLUMNS)
    expected = Expected([_BARE_LIST, Source("customers", {"customer": names}, (("customer",),))], flag="")
    spellings = {}
    for given in lists:
        table = load_table(space, given, expected)
        skipped: Counter[str] = Counter()
        first: dict[str, int] = {}
        with naming(table.label):
            rows = table.scan(lambda rows: f"SELECT coalesce(customer, '') FROM {rows}")
            for record, (raw,) in enumerate(rows):
                try:
                    key = identity.normalize(raw, phone_region) or ""
                except InputError as error:
                    raise InputError(f"See {table.places([record], len(rows))[0]}. {error}") from None
                if reason := customer_fault(raw, key, erased):
                    skipped[reason.value] += 1
                    first.setdefault(reason.value, record)
                else:
                    spellings[key] = spelling(raw, key)
        tally.add(table, used=len(rows) - skipped.total(), skipped=skipped, first=first)
    return spellings
