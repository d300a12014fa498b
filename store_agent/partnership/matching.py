"""The store's half of matching: its own customers' hashes, and the collator's blinded questions."""

import hmac
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any

from shared import identity
from shared.identity import Identifier
from shared.modes import Matching
from shared.parallel.worker import Worker
from shared.progress import Progress, silent
from shared.runtime.resources import cores
from shared.wire import hashing
from shared.wire.hashing import SaltedHash
from shared.wire.limits import MAX_OPEN_CALLS, PAGE_POINTS
from store_agent.partnership import inbound, outbound
from store_agent.partnership.allowance import Allowance
from store_agent.partnership.client import Client
from store_agent.partnership.state import AgentState

HASHING_PAGE = 4096
MIN_PAGE = 512
PAGES_AHEAD = 24
"""A page is this share of what is left. Large pages cost the least a point; small ones waste little of the
allowance in a crash, and keep every core busy to the end."""

_Compute = Callable[..., Any]


def customer_hashes(state: AgentState, keys: Sequence[str], progress: Progress = silent) -> list[SaltedHash]:
    """One hash for each normalised ID.

    An ID that the two parties do not share gets a hash that the collator cannot reproduce or ask for.
    """
    partnership, key = state.partnership(), state.matching_key()
    identifiers = [identity.identifier(customer) for customer in keys]
    matchable = [partnership.shared_ids or identity.is_contact(customer) for customer in keys]
    wanted = [identifier for identifier, can_match in zip(identifiers, matchable, strict=True) if can_match]
    if partnership.matching == Matching.SHARED_SALT:
        shared = iter(hashing.salted_hashes(partnership.salt, wanted))
    else:
        shared = iter(_keyed_hashes(state, key, wanted, progress))
    private_salt = hmac.digest(key, b"unshared IDs", "sha256")
    return [
        next(shared) if can_match else hashing.salted_hashes(private_salt, [identifier])[0]
        for identifier, can_match in zip(identifiers, matchable, strict=True)
    ]


def answer_questions(state: AgentState, client: Client, progress: Progress) -> int:
    """Evaluate the collator's new identifiers, within the allowance. Returns how many were left over."""
    return client.with_retries(lambda: _Round(state, client, progress).run())


class _Round:
    def __init__(self, state: AgentState, client: Client, progress: Progress) -> None:
        self._key, self._allowance = state.matching_key(), Allowance(state)
        self._client, self._progress = client, progress
        self._backlog = inbound.backlog(client.call("StartMatching", outbound.matching_key(self._key)))
        self._lock, self._over = threading.Lock(), threading.Event()
        self._answered = 0
        self._unreserved = 0
        """What is left of the allowance, less the pages that are under way."""

    def run(self) -> int:
        if not self._backlog:
            return 0
        self._allowance.start(self._backlog)
        self._unreserved = self._allowance.balance().left
        with _worker_pool(-(-self._backlog // MIN_PAGE)) as (threads, width, compute):
            try:
                for loop in [threads.submit(self._answer_pages, compute) for _ in range(width)]:
                    loop.result()
            finally:
                self._over.set()
        return max(0, self._backlog - self._answered)

    def _answer_pages(self, compute: _Compute) -> None:
        try:
            while not self._over.is_set() and self._answer_page(compute):
                pass
        except BaseException:
            self._over.set()
            raise

    def _answer_page(self, compute: _Compute) -> bool:
        size = min(PAGE_POINTS, max(MIN_PAGE, (self._backlog - self._answered) // PAGES_AHEAD))
        with self._lock:
            most = min(size, self._unreserved)
            self._unreserved -= most
        if not most:
            return False
        page = self._client.call("Blind", outbound.page_request(most))
        count = inbound.point_count(page, most)
        with self._lock:
            self._unreserved += most - count
        if not count:
            return False
        evaluated = inbound.evaluated(partial(compute, hashing.evaluate, self._key), page)
        if self._over.is_set() or not self._allowance.spend(count):  # the operator may have lowered it
            return False
        self._client.call("Unblind", outbound.evaluated_page(page.page, evaluated))
        with self._lock:
            self._answered += count
            self._progress("Matching", min(1, self._answered / self._backlog))
        return True


def _keyed_hashes(
    state: AgentState, key: bytes, identifiers: list[Identifier], progress: Progress
) -> list[SaltedHash]:
    cached = state.cached_hashes()
    new = [identifier for identifier in identifiers if identifier not in cached]
    pages = [new[first : first + HASHING_PAGE] for first in range(0, len(new), HASHING_PAGE)]
    with _worker_pool(len(pages)) as (threads, _, compute):
        hashed = threads.map(lambda page: compute(hashing.keyed_hashes, key, page), pages)
        for number, (page, hashes) in enumerate(zip(pages, hashed, strict=True), 1):
            state.cache_hashes(zip(page, hashes, strict=True))
            cached.update(zip(page, hashes, strict=True))
            progress("Hashing customers", number / len(pages))
    return [cached[identifier] for identifier in identifiers]


@contextmanager
def _worker_pool(pages: int) -> Iterator[tuple[ThreadPoolExecutor, int, _Compute]]:
    """Threads, their number, and a function that runs curve arithmetic, which holds the GIL, in a process.

    There are more threads than processes, so that no core waits for the network.
    """
    width = max(1, min(pages, 3 * cores(), MAX_OPEN_CALLS // 2))
    workers = [Worker() for _ in range(min(width, cores()))] if pages > 1 else []
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def compute(work: Callable[..., Any], *arguments: object) -> Any:
        if not workers:
            return work(*arguments)
        worker = idle.get()
        try:
            return worker.call(work, *arguments)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(width)
    try:
        yield threads, width, compute
    finally:
        for worker in workers:
            worker.stop()
        threads.shutdown(wait=False, cancel_futures=True)
