"""The collator's Python API. Each `collator` command is one method of `Collator`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from collator_service import journal
from collator_service.audit import reports
from collator_service.compute import connect
from collator_service.editions import ledger
from collator_service.editions.builder import Editions
from collator_service.jobs import queue
from collator_service.jobs.queue import Queue
from collator_service.jobs.records import Job, JobId
from collator_service.logs.options import DenyList, LinkOptions, LogOptions
from collator_service.logs.reports import Forgotten, IngestReport, LinkReport
from collator_service.logs.store import LogStore
from collator_service.logs.terms.hosts import public_hosts
from collator_service.operations.backup import Restored, back_up, restore
from collator_service.operations.deletion import end_partnership, erase_traces
from collator_service.operations.status import Audit, JobStatus, Status, job_status, status_of
from collator_service.operations.upgrade import upgrade_state
from collator_service.partners import registry
from collator_service.partners.authority import Authority
from collator_service.partners.matches import Matches
from collator_service.partners.terms import Terms
from collator_service.server.health import check_health
from collator_service.server.running import serving
from collator_service.settings import CollatorSettings
from collator_service.state import FORMAT, State
from shared.errors import InputError, SidelightError, StateError
from shared.progress import Progress, silent
from shared.storage import sqlite
from shared.storage.files import locked, replacing, write_private
from shared.storage.settings import settings_text
from shared.storage.state_dir import SETTINGS
from shared.tables.inputs import Inputs, expand
from shared.wire.address import Address
from shared.wire.certificates import load
from shared.wire.invite import Invite

if TYPE_CHECKING:
    from collator_service.audit.composition import Composition

AMENDABLE = ("min_matched", "max_matched", "link_host", "audit_limit", "customers", "allow_sites")


class Purged(NamedTuple):
    """How many rows a purge deleted, and the number of the edition that it withdrew, if any."""

    rows: int
    withdrawn: int | None


class Collator:
    """One collator's state directory. Every method may be called while its server runs."""

    def __init__(self, state: Path | str) -> None:
        self.state = State(Path(state).absolute())
        if self.state.restored.exists():
            raise StateError(f"A restore into {state} was interrupted. Run `collator restore` again.")
        FORMAT.require(Path(state))
        upgrade_state(self.state)
        self.settings = CollatorSettings.load(self.state.root)
        self._logs = LogStore.of(self.state)
        self._registry, self._queue = registry.Registry(self.state), Queue(self.state)

    @classmethod
    def init(cls, state: Path | str, address: str) -> Collator:
        """Make a new collator, with its own certificate authority, that stores will reach at `address`."""
        paths, address = State(Path(state)), str(Address.parse(address))
        if Address.parse(address).host in ("0.0.0.0", "::"):
            raise InputError(
                "--address is the name that stores connect to. Set `listen` in settings.toml to bind wider."
            )
        given = settings_text(paths.root).splitlines()
        kept = [line for line in given if line.split("=")[0].strip() != "address"]
        with FORMAT.creating(paths.root):
            Authority.create(paths.authority)
            sqlite.create(paths.registry, ";".join([registry.SCHEMA, queue.SCHEMA, reports.SCHEMA]))
            sqlite.create(paths.editions, ledger.SCHEMA)
            LogStore.create(paths.logs)
            paths.partners.mkdir(mode=0o700)
            lines = [f"address = {json.dumps(address)}", *kept, ""]
            write_private(paths.root / SETTINGS, "\n".join(lines).encode())
        return cls(state)

    def serving(self) -> AbstractContextManager[None]:
        """Serve the partners for the length of a `with` block."""
        return serving(self.state, self.settings)

    def check_health(self) -> None:
        """Raise a SidelightError that says why, unless this collator's server answers and can run jobs."""
        check_health(self.state, self.settings)

    def is_serving(self) -> bool:
        """Whether `check_health` passes."""
        try:
            self.check_health()
        except SidelightError:
            return False
        return True

    def backup(self, out: Path | str) -> None:
        """Write the whole state to the ZIP file `out`."""
        back_up(self.state, Path(out))

    @staticmethod
    def restore(state: Path | str, source: Path | str) -> Restored:
        """Go back to a backup's logs, keeping later draws, erasures and partners where they survive."""
        return restore(State(Path(state).absolute()), Path(source))

    # Logs, and the people in them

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
        erased, not_found = len(forgotten.people), len(forgotten.not_found)
        journal.record(self.state, "forget", people_erased=erased, not_found=not_found)
        erase_traces(self.state, forgotten, progress)
        return forgotten

    def export(self, id: str, *, phone_region: str | None = None) -> dict[str, Any]:
        """Return all that is held about one person, as values that JSON can hold."""
        people, held = self._logs.held_about(id, phone_region)
        serials = [identifier["number"] for identifier in held["identifiers"]]
        draws = filter(None, map(ledger.Ledger(self.state.editions).draw_of, serials))
        caches = {partner.name: Matches(partner.folder) for partner in self._registry.all()}
        stores = [name for name, cache in caches.items() if cache.path.exists() and cache.has_any(serials)]
        journal.record(self.state, "export", found=bool(people), rows=len(held["rows"]))
        return {"found": bool(people), **held, "draw": next(draws, None), "matched_by": stores}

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

    # Stores

    def invite(self, name: str, out: Path | str, terms: Terms = Terms(), *, again: bool = False) -> Terms:
        """Write the invite for a new store or, with `again`, a new one for a partner on its present terms."""
        if again and terms != Terms():
            raise InputError("--again keeps the partner's terms. Change them with `collator amend`.")
        _check_link_hosts(terms)
        authority = Authority(self.state.authority)
        credential = authority.client_credential(self.settings.invite_days)
        # `out` is opened first, so that a wrong one voids no earlier invite. Without the lock, a revocation
        # could come just before the store's folder is made.
        with replacing(Path(out)) as file, locked(self.state.lock("revoke")):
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
        if changes:
            journal.record(self.state, "amend", store=name, changes=changes)
        if "link_host" in changes:
            self._logs.keep_tokens(self._registry.link_hosts(), progress=progress)
        return terms

    def revoke(self, name: str, *, progress: Progress = silent) -> None:
        """Cut a store off at once, and delete its uploads, results, cached hashes, tokens and records."""
        end_partnership(self.state, name, "revoke", progress)

    # Editions, jobs and audits

    def status(self) -> Status:
        """The logs, the edition, the running epsilon and the partners."""
        return status_of(self.state)

    def jobs(self, partner: str | None = None, most: int = 50) -> list[JobStatus]:
        """The jobs of one partner or of all, the newest first."""
        jobs = self._queue.newest(self._registry.named(partner).id if partner else None, most)
        return [job_status(job, self._registry.of(job.partner)) for job in jobs]

    def cancel(self, job: str) -> None:
        """End a queued or running job."""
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
        log, about = reports.AuditLog(self.state), job_status(found, self._registry.of(found.partner))
        return Audit(about, log.findings(found.id), log.lacked_rows(found.id), log.traffic(found.id))

    def cohorts(self) -> Composition:
        """Each cohort's size, what sets it apart, and its shares of sensitive visitors."""
        from collator_service.audit.composition import composition_of  # it loads the solver

        return composition_of(self.state)

    def refresh(self, *, early: bool = False) -> None:
        """Build a new edition, which draws everybody again. `early` does so before `refresh_days` are up."""
        with closing(connect(self.settings)) as compute:
            Editions(self.state, compute.parallel_map).refresh(0 if early else self.settings.refresh_days)

    def _job(self, job: str | None) -> Job:
        found = self._queue.get(JobId(job)) if job else next(iter(self._queue.newest(None, 1)), None)
        if found is None:
            raise InputError(
                "There is no such job. `collator jobs` lists them." if job else "No store has trained yet."
            )
        return found


def _check_link_hosts(terms: Terms) -> None:
    if not all(public_hosts([host]) for host in terms.link_host):
        raise InputError("Each --link-host must be one public host name, such as shop.example.com.")
