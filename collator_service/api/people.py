"""The API for logs and for the people in them."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from collator_service import journal
from collator_service.api.opened import OpenedState
from collator_service.compute import connect
from collator_service.editions.builder import Editions
from collator_service.logs.options import DenyList, LinkOptions, LogOptions
from collator_service.logs.reports import Forgotten, IngestReport, LinkReport
from collator_service.operations.rights import erase_traces, held_about
from shared.progress import Progress, silent
from shared.tables.inputs import Inputs, expand


class Purged(NamedTuple):
    """How many rows a purge deleted, and the number of the edition that it withdrew, if any."""

    rows: int
    withdrawn: int | None


class PeopleMethods(OpenedState):
    """Stores, links and erases people's rows."""

    def ingest(
        self, sources: Inputs, options: LogOptions = LogOptions(), *, progress: Progress = silent
    ) -> IngestReport:
        """Store the rows of log files, folders or tables: all of them or, on any failure, none."""
        if self.settings.dask_scheduler:  # its workers have working directories of their own
            sources = [given.absolute() if isinstance(given, Path) else given for given in expand(sources)]
        link_hosts = self._registry.link_hosts()
        with closing(connect(self.settings)) as compute:
            report = self._logs.ingest(
                sources,
                options,
                deny=DenyList.of(self.settings),
                retention_days=self.settings.retention_days,
                link_hosts=link_hosts,
                progress=progress,
                parallel_map=compute.parallel_map,
            )
            if link_hosts - self._registry.link_hosts():  # a store was revoked while this waited its turn
                self._logs.keep_tokens(self._registry.link_hosts(), progress=progress)
            Editions(self.state, compute.parallel_map, progress).catch_up()
        return report

    def link(
        self, sources: Inputs, options: LinkOptions = LinkOptions(), *, progress: Progress = silent
    ) -> LinkReport:
        """Tie the collator's own person IDs to the e-mail addresses and phones that stores know."""
        report = self._logs.link(sources, options, progress=progress)
        erase_traces(self.state, report.forgotten, progress)
        if erased := len(report.forgotten.people):
            journal.record(self.state, "link", people_erased=erased)
        return report

    def forget(
        self, ids: Sequence[str], *, phone_region: str | None = None, progress: Progress = silent
    ) -> int:
        """Erase these people for good, and block their IDs. Returns how many of them were ever known."""
        return len(self.erase(ids, phone_region=phone_region, progress=progress).people)

    def erase(
        self,
        ids: Sequence[str] | Mapping[int, str],
        *,
        phone_region: str | None = None,
        progress: Progress = silent,
    ) -> Forgotten:
        """`forget`, with a report that says which IDs were not found. A mapping gives each ID's line."""
        forgotten = self._logs.forget(ids, phone_region, progress=progress)
        journal.record(
            self.state, "forget", people_erased=len(forgotten.people), not_found=len(forgotten.not_found)
        )
        erase_traces(self.state, forgotten, progress)
        return forgotten

    def export(self, id: str, *, phone_region: str | None = None) -> dict[str, Any]:
        """Return all that is held about one person, as values that JSON can hold."""
        held = held_about(self.state, id, phone_region)
        journal.record(self.state, "export", found=held["found"], rows=len(held["rows"]))
        return held

    def purge(self, *, progress: Progress = silent) -> int:
        """Delete the stored rows that today's lists and retention would keep out. Returns how many."""
        return self.apply_settings(progress=progress).rows

    def apply_settings(self, *, progress: Progress = silent) -> Purged:
        """`purge`, with a report that also names the edition that was withdrawn for holding such rows."""
        withdrawn: list[int | None] = []
        rows = self._logs.purge(
            DenyList.of(self.settings),
            self.settings.retention_days,
            before_removal=lambda: withdrawn.append(Editions(self.state, progress=progress).withdraw()),
            progress=progress,
        )
        purged = Purged(rows, withdrawn[0] if withdrawn else None)
        journal.record(self.state, "purge", rows=rows, edition_withdrawn=purged.withdrawn)
        return purged

    def journal(self) -> list[dict[str, Any]]:
        """Return the log of erasures, purges, exports, amendments and revocations, oldest first."""
        return journal.entries(self.state)
