"""What an operator can say about a log or an ID table."""

from dataclasses import dataclass

from shared.options import option
from shared.tables.dates import DateOrder


@dataclass(frozen=True)
class FileOptions:
    person_column: str | None = option(None, "The column of the collator's person IDs.")
    encoding: str | None = option(None, "The encoding, if it is not UTF-8, UTF-16 or Windows-1252.")
    sheet: str | None = option(None, "The sheet of an xlsx file.")


@dataclass(frozen=True)
class LogOptions(FileOptions):
    url_column: str | None = option(None, "The column of URLs.")
    host_column: str | None = option(None, "The column of host names.")
    query_column: str | None = option(None, "The column of search queries.")
    topic_column: str | None = option(None, "The column of topics.")
    time_column: str | None = option(None, "The column of times.")
    date_order: DateOrder | None = option(None, "How to read 01/02/2025.")
    phone_region: str | None = option(None, "If person IDs are phones without a country code: GB, US, ...")


@dataclass(frozen=True)
class LinkOptions(FileOptions):
    email_column: str | None = option(None, "The column of e-mail addresses.")
    phone_column: str | None = option(None, "The column of phones.")
    phone_region: str | None = option(None, "The country of phones without a country code, such as GB.")
    ids_are_phones: bool = option(False, "Read the person IDs under --phone-region too, as `ingest` does.")
    most_sharers: int = option(10, "An address or phone that more person IDs give is nobody's.")


@dataclass(frozen=True)
class DenyList:
    """Rows with one of these hosts or their subdomains, words or phrases never enter the store."""

    hosts: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()


def named_columns(options: FileOptions) -> dict[str, str | None]:
    return {name.removesuffix("_column"): vars(options)[name] for name in vars(options) if "_column" in name}
