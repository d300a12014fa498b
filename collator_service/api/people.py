"""The API for logs and for the people in them."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from collator_service.api.opened import OpenedState
from collator_service.compute import connect
from collator_service.editions.builder import Editions
from collator_service.logs.options import DenyList, LinkOptions, LogOptions
from collator_service.logs.reports import IngestReport, LinkReport
from collator_service.rights import erase_traces
from shared.progress import Progress, silent
from shared.tables.inputs import Inputs, expand


class PeopleMethods(OpenedState):
    """Stores, links and erases people's rows."""

    def ingest(
        self, sources: Inputs, options: LogOptions = LogOptions(), *, progress: Progress = silent
    ) -> IngestReport:
        if self.settings.dask_scheduler:  # its workers have working directories of their own
            sources = [given.absolute() if isinstance(given, Path) else given for given in expand(sources)]
        with closing(connect(self.settings)) as compute:
            report = self._logs.ingest(
                sources,
                options,
                deny=self._deny_list(),
                retention_days=self.settings.retention_days,
                link_hosts=self._registry.link_hosts(),
                progress=progress,
                parallel_map=compute.parallel_map,
            )
            Editions(self.state, compute.parallel_map, progress).catch_up()
        return report

    def link(
        self, sources: Inputs, options: LinkOptions = LinkOptions(), *, progress: Progress = silent
    ) -> LinkReport:
        report = self._logs.link(sources, options, progress=progress)
        erase_traces(self.state, report.forgotten, progress)
        return report

    def forget(
        self, ids: Sequence[str], *, phone_region: str | None = None, progress: Progress = silent
    ) -> int:
        """Erase these people for good, and block their IDs. Returns how many of them were ever known."""
        forgotten = self._logs.forget(ids, phone_region, progress=progress)
        erase_traces(self.state, forgotten, progress)
        return len(forgotten.people)

    def purge(self, *, progress: Progress = silent) -> int:
        """Delete stored rows that today's deny-list would have kept out. Returns how many."""
        return self._logs.purge(self._deny_list(), progress=progress)

    def _deny_list(self) -> DenyList:
        return DenyList(self.settings.deny_hosts, self.settings.deny_terms)
