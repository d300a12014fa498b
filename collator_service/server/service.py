"""What each call of the contract does. Requests are read through `inbound`; replies are made by `gate`."""

import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from cryptography import x509

from collator_service import gate, inbound
from collator_service.jobs.queue import Queue
from collator_service.jobs.records import Job, JobId, JobState
from collator_service.jobs.steps import read_steps
from collator_service.logs.store import LogStore
from collator_service.operations.deletion import end_partnership
from collator_service.partners.authority import Authority
from collator_service.partners.blinding import Blinding
from collator_service.partners.registry import Partner, Registry
from collator_service.refusals import RefuseError
from collator_service.server.scheduler import Scheduler
from collator_service.settings import CollatorSettings
from collator_service.state import State
from shared import conditions
from shared.runtime import events
from shared.storage.files import replacing, sync
from shared.wire import collator_pb2 as pb
from shared.wire.codes import Refusal
from shared.wire.limits import ID_BYTES, LISTED_JOBS

HEARTBEAT_SECONDS = 5
WATCH_SECONDS = {JobState.QUEUED: 0.1, JobState.RUNNING: 0.025}


@dataclass
class Call:
    """Who is calling, as `Dispatch` found."""

    partner: Partner
    certificate: x509.Certificate
    is_active: Callable[[], bool]
    job: JobId | None = None
    """The job that this call's traffic belongs to, once that is known."""


class Service:
    """One method for each call of the contract, under its name there."""

    def __init__(self, state: State, settings: CollatorSettings, scheduler: Scheduler) -> None:
        self._state = state
        self._authority, self._registry = Authority(state.authority), Registry(state)
        self._logs, self._queue, self._scheduler = LogStore(state.logs), Queue(state), scheduler
        self.blinding = Blinding(self._logs, settings)
        # Counting reads every identifier, so it is done once for each revision of the logs.
        self._identifiers = lru_cache(2)(lambda _, opaque: self._logs.count_identifiers(0, opaque=opaque))

    def Enrol(self, call: Call, request: pb.CertificateRequest) -> pb.Certificate:
        """Trade an invite for a certificate."""
        issued = self._authority.certify_client(inbound.key_to_certify(request))
        self._registry.enrol(call.partner, call.certificate, issued)
        events.event("partner_joined", partner=call.partner.name)
        return gate.certificate(issued)

    def Renew(self, call: Call, request: pb.Nothing) -> pb.Certificate:
        """Certify the caller's key for another year."""
        issued = self._authority.certify_client(call.certificate.public_key())
        events.event("certificate_renewed", partner=call.partner.name)
        return gate.certificate(issued)

    def Hello(self, call: Call, request: pb.Versions) -> pb.Terms:
        """Compare versions, and state the terms."""
        inbound.versions(request)
        terms = call.partner.terms
        return gate.terms(terms, self._identifiers(self._logs.revision(), terms.shared_ids))

    def Leave(self, call: Call, request: pb.Nothing) -> pb.Nothing:
        """End the partnership."""
        end_partnership(self._state, call.partner.name, "leave")
        self._scheduler.wake()
        events.event("partner_left", partner=call.partner.name)
        return gate.nothing()

    def StartMatching(self, call: Call, request: pb.MatchingKey) -> pb.Backlog:
        """Begin a round of blind matching."""
        store_key = inbound.matching_key(request, call.partner.terms)
        return gate.backlog(self.blinding.start(call.partner, store_key))

    def Blind(self, call: Call, request: pb.PageRequest) -> pb.BlindedPage:
        """Hand out the round's next page."""
        return gate.blinded_page(*self.blinding.blind(call.partner, inbound.page_size(request)))

    def Unblind(self, call: Call, request: pb.EvaluatedPage) -> pb.Nothing:
        """Take the answer to a page."""
        self.blinding.unblind(call.partner, request.page, inbound.evaluated_points(request))
        return gate.nothing()

    def Upload(self, call: Call, parts: Iterator[pb.UploadPart]) -> pb.JobRef:
        """Write an upload to the disk, and queue its job. The same key gives the same job."""
        partner, header = call.partner, next(parts, pb.UploadPart()).header
        request = inbound.request(header, partner.terms)
        if earlier := self._queue.with_key(partner.id, header.key):
            call.job = earlier.id
            return gate.job_reference(earlier.id)
        if abandoned := self._queue.with_key(partner.id, header.replaces):
            self._queue.close(abandoned)
        self._queue.require_room(partner.id)

        job = JobId(conditions.secret(f"job/{partner.name}/{header.key.hex()}", ID_BYTES).hex())
        folder = partner.folder / job
        self._scheduler.arriving.add(job)
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            with replacing(folder / "upload") as file:
                file.writelines(inbound.chunks(request, parts))
            sync(partner.folder)
            self._queue.submit(job, partner.id, header.key, header.SerializeToString())
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        finally:
            self._scheduler.arriving.discard(job)
        self._scheduler.wake()
        events.event(
            "job_queued", job=job, partner=partner.name, customers=request.customers, items=request.items
        )
        call.job = job
        return gate.job_reference(job)

    def Watch(self, call: Call, request: pb.JobRef) -> Iterator[pb.JobStatus]:
        """Send each step of a job, and then how it ended."""
        sent, last_sent = 0, time.monotonic()
        while call.is_active():
            job = self._own_job(call, request)
            steps = read_steps(job.steps)
            quiet = time.monotonic() - last_sent > HEARTBEAT_SECONDS
            for step in steps[sent:] or (steps[-1:] if quiet else []):
                yield gate.step(*step)
                last_sent = time.monotonic()
            sent = len(steps)
            if job.finished:
                yield gate.final_status(job)
                return
            time.sleep(WATCH_SECONDS[job.state])

    def Download(self, call: Call, request: pb.DownloadRequest) -> Iterator[pb.FactorChunk]:
        """Send a job's factors, from where the last try stopped."""
        job = self._own_job(call, request)
        if job.state != JobState.DONE or not job.result.exists():
            raise RefuseError(Refusal.NO_RESULT)
        with job.result.open("rb") as file:
            yield from gate.factor_chunks(file, inbound.values_to_skip(request, job.result.stat().st_size))

    def Close(self, call: Call, request: pb.JobRef) -> pb.Nothing:
        """Cancel a job if it is unfinished, and delete its files."""
        self._queue.close(self._own_job(call, request))
        self._scheduler.wake()
        return gate.nothing()

    def ListJobs(self, call: Call, request: pb.Nothing) -> pb.JobList:
        """List the caller's newest jobs."""
        return gate.job_list(self._queue.newest(call.partner.id, LISTED_JOBS))

    def _own_job(self, call: Call, reference: pb.JobRef | pb.DownloadRequest) -> Job:
        """Another store's job looks exactly like one that does not exist."""
        job = self._queue.get(inbound.job_id(reference))
        if job is None or job.partner != call.partner.id:
            raise RefuseError(Refusal.NO_SUCH_JOB)
        call.job = job.id
        return job
