"""The collator's half of blind matching: pages of its own identifiers go out blinded and come back hashed."""

import itertools
import threading
from dataclasses import dataclass, field

from collator_service.compute import Compute, connect
from collator_service.logs.store import LogStore
from collator_service.partners import blinds
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Partner
from collator_service.refusals import RefuseError
from collator_service.settings import CollatorSettings
from shared.parallel.worker import StatefulWorker, WorkerDiedError
from shared.wire.codes import Refusal
from shared.wire.limits import MAX_OPEN_PAGES


@dataclass
class _Page:
    serials: list[int]
    worker: StatefulWorker
    answered: bool = False


@dataclass
class _Round:
    """One run of matching. A restart loses it, and costs only the pages that were open."""

    store_key: bytes
    handed_out: int
    cached: set[int]
    """Later serials that an interrupted round got. Asking again would waste the store's allowance."""
    pages: dict[int, _Page] = field(default_factory=dict)
    lock: threading.Condition = field(default_factory=threading.Condition)
    verifying: int = 0
    """Answers that have arrived and are not saved yet. The store has paid for them."""


class Blinding:
    """Runs each store's round of matching, with the curve arithmetic in workers."""

    def __init__(self, logs: LogStore, settings: CollatorSettings) -> None:
        self._logs = logs
        self._settings = settings
        self._compute: Compute | None = None
        self._workers: list[StatefulWorker] = []
        self._workers_lock = threading.Lock()
        self._rounds: dict[str, _Round] = {}
        self._numbers = itertools.count(1)

    def start(self, partner: Partner, store_key: bytes) -> int:
        """Begin a round, in place of any other. Returns the number of identifiers not yet cached."""
        matches = Matches(partner.folder)
        if earlier := self._rounds.get(partner.id):
            with earlier.lock:
                earlier.lock.wait_for(lambda: not earlier.verifying)
                self._rounds.pop(partner.id, None)
                earlier.pages.clear()  # no answer under an old key may land after the cache is emptied
        matches.use_key(store_key)
        reach = matches.reach()
        later = self._logs.count_identifiers(reach, opaque=partner.terms.shared_ids)
        cached = matches.serials_after(reach) if later else set()
        self._rounds[partner.id] = _Round(store_key, reach, cached)
        return max(0, later - len(cached))

    def blind(self, partner: Partner, most: int) -> tuple[int, bytes]:
        """The next page's number and points; no points when nothing is left."""
        current = self._round(partner)
        with current.lock:
            if len(current.pages) >= MAX_OPEN_PAGES:
                raise RefuseError(Refusal.MAX_OPEN_PAGES)
            later = self._logs.identifiers(
                current.handed_out, most + len(current.cached), opaque=partner.terms.shared_ids
            )
            wanted = dict([pair for pair in zip(*later, strict=True) if pair[0] not in current.cached][:most])
            if not wanted:
                return 0, b""
            number = next(self._numbers)
            page = current.pages[number] = _Page(list(wanted), self._worker(number))
            current.handed_out = page.serials[-1]
            current.cached = {serial for serial in current.cached if serial > current.handed_out}
        try:
            return number, page.worker.call(blinds.blind, partner.id, number, list(wanted.values()))
        except WorkerDiedError:
            raise self._lost(page.worker) from None

    def unblind(self, partner: Partner, number: int, proof_and_points: bytes) -> None:
        """Verify the store's answer to a page, and cache its hashes."""
        current = self._round(partner)
        with current.lock:
            if (page := current.pages.get(number)) is None:
                raise RefuseError(Refusal.STALE_PAGE)
            current.verifying += 1
        try:
            hashes = page.worker.call(blinds.unblind, partner.id, number, proof_and_points, current.store_key)
        except WorkerDiedError:
            raise self._lost(page.worker) from None
        except KeyError:
            raise RefuseError(Refusal.STALE_PAGE) from None
        except ValueError:
            raise RefuseError(Refusal.MALFORMED) from None
        else:
            matches = Matches(partner.folder)
            with current.lock:
                page.answered, reach = True, 0
                # Pages come back in any order; the cache reaches only as far as there is no gap.
                for oldest in list(itertools.takewhile(lambda n: current.pages[n].answered, current.pages)):
                    reach = current.pages.pop(oldest).serials[-1]
                matches.add(zip(hashes, page.serials, strict=True), reach=reach)
            matches.drop_erased(page.serials, self._logs)
        finally:
            with current.lock:
                current.verifying -= 1
                current.lock.notify_all()

    def stop(self) -> None:
        """End the workers. The next page starts new ones."""
        with self._workers_lock:
            for worker in self._workers:
                worker.stop()
            if self._compute:
                self._compute.close()
            self._compute, self._workers = None, []

    def _round(self, partner: Partner) -> _Round:
        if partner.id not in self._rounds:
            raise RefuseError(Refusal.STALE_PAGE)
        return self._rounds[partner.id]

    def _worker(self, number: int) -> StatefulWorker:
        with self._workers_lock:
            self._compute = self._compute or connect(self._settings)
            self._workers = self._workers or self._compute.workers()
            return self._workers[number % len(self._workers)]

    def _lost(self, worker: StatefulWorker) -> RefuseError:
        """A worker died with its blinds. The stores start their rounds again, on new workers."""
        if worker in self._workers:
            self.stop()
        return RefuseError(Refusal.STALE_PAGE)
