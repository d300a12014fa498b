"""How a store's files are to be read."""

from dataclasses import dataclass
from pathlib import Path

from shared.errors import InputError
from shared.options import option
from shared.tables.dates import DateOrder


@dataclass(frozen=True)
class OrderOptions:
    """The options of every command that reads orders."""

    customers: Path | None = option(None, "A list of customers, to add those who have bought nothing yet.")
    catalog: Path | None = option(None, "A product export: groups variants, and gives titles and stock.")
    customer_column: str | None = option(None, "The column that says who bought.")
    item_column: str | None = option(None, "The column that says what was bought.")
    time_column: str | None = option(None, "The column that says when.")
    order_column: str | None = option(None, "The column of order numbers.")
    quantity_column: str | None = option(None, "The column of quantities; returns are negative.")
    status_column: str | None = option(None, "The column that marks cancelled or refunded lines.")
    title_column: str | None = option(None, "The column of item titles.")
    referrer_column: str | None = option(None, "The column of referring sites.")
    campaign_column: str | None = option(None, "The column of campaign names.")
    date_order: DateOrder | None = option(None, "How to read a date such as 01/02/2025.")
    phone_region: str | None = option(None, "The country, such as US, of phones written without a '+'.")
    encoding: str | None = option(None, "The orders' encoding, if not UTF-8, UTF-16 or Windows-1252.")
    sheet: str | None = option(None, "The sheet of a workbook that holds the orders.")
    amount_column: str | None = option(None, "The column of what each line cost in all.")
    price_column: str | None = option(None, "The column of what one unit cost.")
    rating_column: str | None = option(None, "The column of customers' ratings, on any scale.")
    event_column: str | None = option(None, "The column that tells purchases from views and the like.")
    purchase_words: str | None = option(None, "Statuses or events that mean a sale, between commas.")
    skip_words: str | None = option(None, "Statuses or events that mean no sale, between commas.")
    ignore_columns: str | None = option(None, "Columns that do not mean what they seem to, between commas.")

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DateOrder):
            raise InputError(f"--date-order is {' or '.join(DateOrder)}.")

    @property
    def columns(self) -> dict[str, str | None]:
        """The column that was named for each role."""
        return {
            key.removesuffix("_column"): name for key, name in vars(self).items() if key.endswith("_column")
        }


def listed(names: str | None) -> list[str]:
    """The entries of an option that takes several between commas."""
    return [name.strip() for name in (names or "").split(",") if name.strip()]
