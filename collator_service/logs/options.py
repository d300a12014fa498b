"""What an operator can say about a log or an ID table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from shared.options import option
from shared.tables.dates import DateOrder

if TYPE_CHECKING:
    from collator_service.settings import CollatorSettings


@dataclass(frozen=True)
class FileOptions:
    """How to read any file of the collator's."""

    person_column: str | None = option(None, "The column of the collator's person IDs.")
    encoding: str | None = option(None, "The encoding, if it is not UTF-8, UTF-16 or Windows-1252.")
    sheet: str | None = option(None, "The sheet of an xlsx file.")
    consent_column: str | None = option(None, "The column that must say yes for a row to be used.")
    opt_out_column: str | None = option(None, "The column that keeps a row out if it says yes.")
    ignore_columns: str | None = option(None, "Columns that do not mean what they seem to, between commas.")

    @property
    def ignored(self) -> list[str]:
        """The names in `ignore_columns`."""
        return self.ignore_columns.split(",") if self.ignore_columns else []


@dataclass(frozen=True)
class LogOptions(FileOptions):
    """How to read a log."""

    url_column: str | None = option(None, "The column of URLs.")
    host_column: str | None = option(None, "The column of host names.")
    query_column: str | None = option(None, "The column of search queries.")
    topic_column: str | None = option(None, "The column of topics.")
    time_column: str | None = option(None, "The column of times.")
    date_order: DateOrder | None = option(None, "How to read 01/02/2025.")
    phone_region: str | None = option(None, "If person IDs are phones without a country code: GB, US, ...")
    historical: bool = option(False, "Count retention from today, not from each row's time. For trials.")


@dataclass(frozen=True)
class LinkOptions(FileOptions):
    """How to read an ID table."""

    email_column: str | None = option(None, "The column of e-mail addresses.")
    phone_column: str | None = option(None, "The column of phones.")
    phone_region: str | None = option(None, "The country of phones without a country code, such as GB.")
    ids_are_phones: bool = option(False, "Read the person IDs under --phone-region too, as `ingest` does.")
    most_sharers: int = option(10, "An address or phone that more person IDs give is nobody's.")


@dataclass(frozen=True)
class DenyList:
    """What the operator leaves out, besides the shipped lists of sensitive terms."""

    hosts: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """Lists of hosts."""
    sensitive_files: tuple[tuple[str, Path], ...] = ()
    """Lists of hosts, each with its sensitive category."""
    allowed: tuple[str, ...] = ()
    """Hosts that are not sensitive, whatever a list says."""

    @classmethod
    def of(cls, settings: CollatorSettings) -> Self:
        """Gather the lists that the settings name."""
        files = tuple((name, path) for name, paths in settings.sensitive_files.items() for path in paths)
        return cls(settings.deny_hosts, settings.deny_terms, settings.deny_files, files, settings.allow_hosts)
