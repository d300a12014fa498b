"""Confirms that a log's columns hold what their names suggest, and says what to do if they do not."""

from collator_service.logs.reports import Skip
from shared.tables.table import Table


def advice(table: Table) -> dict[str, str]:
    """For each reason for skipping, what the operator should do if it applies to every row of this file."""
    person = "Name the column that holds people's IDs with --person-column."
    if "client" in table.header:
        person = "The proxy logs no user names. If each address is one person's, give --person-column client."
    host = "Name the column of the sites that people visited with --url-column or --host-column."
    by_skip = dict.fromkeys((Skip.EMPTY, Skip.SCHEME, Skip.ADDRESS, Skip.INTRANET, Skip.BAD_URL), host)
    consent = "Write yes or no there, or pass over the column with --ignore."
    return {Skip.NO_PERSON: person, Skip.UNCLEAR_CONSENT: consent, **by_skip}
