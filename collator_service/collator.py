"""The collator's Python API. Each `collator` command is one method."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from collator_service.audit import reports
from collator_service.backup import Restored, back_up, restore
from collator_service.compute import connect
from collator_service.editions import ledger
from collator_service.editions.upkeep import Editions
from collator_service.jobs import queue
from collator_service.jobs.records import Job, JobId
from collator_service.logs.options import DenyList, LinkOptions, LogOptions
from collator_service.logs.reports import IngestReport, LinkReport
from collator_service.logs.store import LogStore
from collator_service.partners import registry
from collator_service.partners.authority import Authority
from collator_service.partners.matches import Matches
from collator_service.partners.terms import Terms
from collator_service.rights import erase_traces
from collator_service.settings import CollatorSettings
from collator_service.state import FORMAT, State
from collator_service.status import Audit, JobStatus, Status, audit_of, job_status, status_of
from shared import database
from shared.address import Address
from shared.certificates import load
from shared.errors import InputError, StateError
from shared.files import clear_drafts, replacing, write_private
from shared.invite import Invite
from shared.progress import Progress, silent
from shared.settings import settings_text
from shared.state import SETTINGS, locked
from shared.tables.inputs import Inputs, expand

AMENDABLE = ("min_matched", "max_matched", "link_host", "audit_limit")


class Collator:
    """One collator's state directory. Every method may be called while its server runs."""

    def __init__(self, state: Path | str) -> None:
        self.state = State(Path(state).absolute())
        if self.state.restored.exists():
            raise StateError(f"A restore into {state} was interrupted. Run `collator restore` again.")
        FORMAT.require(Path(state))
        self.settings = CollatorSettings.load(self.state.root)
        self._logs = LogStore(self.state.logs)
        self._registry, self._queue = registry.Registry(self.state), queue.Queue(self.state)

    @classmethod
    def init(cls, state: Path | str, address: str) -> "Collator":
        """Make a new collator, with its own certificate authority, that stores will reach at `address`."""
        paths, address = State(Path(state)), str(Address.parse(address))
        if Address.parse(address).host in ("0.0.0.0", "::"):
            raise InputError(
                "--address is the name that stores connect to. Set `listen` in settings.toml to bind wider."
            )
        own = [
            line for line in settings_text(paths.root).splitlines() if line.split("=")[0].strip() != "address"
        ]
        with FORMAT.creating(paths.root):
            Authority.create(paths.authority)
            database.create(paths.registry, ";".join([registry.SCHEMA, queue.SCHEMA, reports.SCHEMA]))
            database.create(paths.editions, ledger.SCHEMA)
            LogStore.create(paths.logs)
            paths.partners.mkdir(mode=0o700)
            lines = [f"address = {json.dumps(address)}", *own, ""]
            write_private(paths.root / SETTINGS, "\n".join(lines).encode())
        return cls(state)

    def serving(self) -> AbstractContextManager[None]:
        """Serve the partners for the length of a `with` block."""
        from collator_service.server.running import serving

        return serving(self.state, self.settings)

    def is_serving(self) -> bool:
        from collator_service.server.health import is_serving

        return is_serving(self.state, self.settings)

    # Logs and people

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
                spread=compute.spread,
            )
            Editions(self.state, compute.spread, progress).catch_up()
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

    def refresh(self) -> None:
        """Build a new edition, which draws everybody again and adds to the running epsilon."""
        with closing(connect(self.settings)) as compute:
            Editions(self.state, compute.spread).refresh(self.settings.refresh_days)

    # Partners

    def invite(self, name: str, out: Path | str, terms: Terms = Terms(), *, again: bool = False) -> Terms:
        """Write the invite for a new store or, with `again`, a new one for a partner on its present terms."""
        if again and terms != Terms():
            raise InputError("--again keeps the partner's terms. Change them with `collator amend`.")
        _check_link_hosts(terms)
        authority = Authority(self.state.authority)
        credential = authority.client_credential(self.settings.invite_days)
        with replacing(Path(out)) as file:  # first, so that a wrong `out` voids no earlier invite
            partner = self._registry.named(name) if again else self._registry.add(name, terms)
            Matches(partner.folder).create()
            self._registry.admit_invite(partner, load(credential.certificate))
            pinned = partner.terms.release, partner.terms.matching, partner.terms.shared_ids
            invite = Invite(self.settings.address, authority.certificate, credential, *pinned, partner.salt)
            file.write(invite.to_bytes())
        return partner.terms

    def amend(self, name: str, *, progress: Progress = silent, **changes: Any) -> Terms:
        """Change those of a partner's terms that the store did not pin when it joined."""
        if pinned := sorted(set(changes) - set(AMENDABLE)):
            raise InputError(f"{pinned[0]} cannot be amended. Revoke the store and invite it anew.")
        partner = self._registry.named(name)
        _check_link_hosts(terms := replace(partner.terms, **changes))
        self._registry.amend(partner, terms)
        if "link_host" in changes:
            self._logs.keep_tokens(self._registry.link_hosts(), progress=progress)
        return terms

    def revoke(self, name: str, *, progress: Progress = silent) -> None:
        """Cut a store off at once, and delete its uploads, results, cached hashes, tokens and records."""
        partner = None
        try:
            with locked(self.state.lock("revoke"), progress=progress):
                self._registry.remove(partner := self._registry.named(name))
        finally:  # the name may be unknown because an earlier try was cut off here
            self._registry.sweep()
            clear_drafts(self.state.root)
            if partner is None or partner.terms.link_host:
                self._logs.keep_tokens(self._registry.link_hosts(), progress=progress)

    # Oversight

    def status(self) -> Status:
        return status_of(self.state)

    def jobs(self, partner: str | None = None, most: int = 50) -> list[JobStatus]:
        """Newest first."""
        jobs = self._queue.newest(self._registry.named(partner).id if partner else None, most)
        return [job_status(job, self._registry.of(job.partner)) for job in jobs]

    def cancel(self, job: str) -> None:
        found = self._job(job)
        if found.finished:
            raise InputError(f"That job is already {found.state}.")
        self._queue.close(found)

    def audit(self, job: str | None = None) -> Audit:
        """The audit of a job, by default the newest. Waits for one that is still under way."""
        found = self._job(job)
        if found.audit_lock.exists():
            with locked(found.audit_lock):
                found.audit_lock.unlink(missing_ok=True)
        return audit_of(self.state, found)

    def backup(self, out: Path | str) -> None:
        back_up(self.state, Path(out))

    @staticmethod
    def restore(state: Path | str, source: Path | str) -> Restored:
        return restore(State(Path(state).absolute()), Path(source))

    def _job(self, job: str | None) -> Job:
        found = self._queue.get(JobId(job)) if job else next(iter(self._queue.newest(None, 1)), None)
        if found is None:
            raise InputError(
                "There is no such job. `collator jobs` lists them." if job else "No store has trained yet."
            )
        return found

    def _deny_list(self) -> DenyList:
        return DenyList(self.settings.deny_hosts, self.settings.deny_terms)


def _check_link_hosts(terms: Terms) -> None:
    from collator_service.logs.hosts import public_hosts

    if not all(public_hosts([host]) for host in terms.link_host):
        raise InputError("Each --link-host must be one public host name, such as shop.example.com.")
