"""The same work on an existing Dask cluster. Its workers see raw logs, so they are part of the collator.

Work travels as one opaque pickle and a failure comes back as a value, because Dask would otherwise write
a task's arguments and its exception's text into the workers' logs.
"""

import logging
import pickle
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, cast

import dask
from distributed import Client, Future, KilledWorker, Queue, Security, worker_client

from collator_service.compute import Compute
from collator_service.settings import CollatorSettings
from shared import conditions
from shared.errors import InputError, UnreachableError
from shared.parallel.worker import StatefulWorker, WorkerDiedError
from shared.progress import Progress

CONNECT_SECONDS = 10
PARTS_PER_WORKER = 2
"""In flight at once, so that the scheduler never holds a whole population's slices."""


class Cluster(Compute):
    """A connection to the scheduler that the settings name."""

    def __init__(self, settings: CollatorSettings) -> None:
        files = settings.dask_authority, settings.dask_certificate, settings.dask_key
        if not all(path and path.is_file() for path in files):
            raise InputError(
                "A cluster needs TLS. Set dask_authority, dask_certificate and dask_key to PEM files."
            )
        authority, certificate, key = map(str, files)
        security = Security(
            require_encryption=True, tls_ca_file=authority, tls_client_cert=certificate, tls_client_key=key
        )
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        try:
            self._client = Client(
                f"tls://{settings.dask_scheduler}",
                security=security,
                timeout=CONNECT_SECONDS,
                set_as_default=False,
            )
        except OSError:
            raise UnreachableError(
                f"The Dask scheduler at {settings.dask_scheduler} does not answer with these certificates."
            ) from None
        self.parallel_map = partial(_parallel_map, self._client)

    def run[Result](self, work: Callable[..., Result], progress: Progress) -> Result:
        """Run the work on one worker, which hands its parts to the others."""
        steps = Queue(f"steps-{secrets.token_hex(8)}", client=self._client)
        future = self._client.submit(_execute, _pack(partial(_run_job, work, steps.name)), pure=False)
        while not future.done() or steps.qsize():
            with suppress(TimeoutError):
                progress(*steps.get(timeout=0.1))
        steps.close()
        return cast(Result, _result(future))

    def workers(self) -> list[StatefulWorker]:
        """Return each worker that the cluster has now."""
        if not (workers := list(self._client.nthreads())):
            raise UnreachableError("The Dask cluster has no workers.")
        return [_Pinned(self._client, worker) for worker in workers]

    def close(self) -> None:
        """Disconnect."""
        self._client.close()


class _Pinned:
    """A `StatefulWorker` that sends every call to the same worker of the cluster."""

    def __init__(self, client: Client, worker: str) -> None:
        self._client, self._worker = client, worker

    def call[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        try:
            # `run` goes straight to the worker, so a page does not queue behind a training job.
            (answer,) = self._client.run(
                _execute, _pack(partial(work, *arguments)), workers=[self._worker]
            ).values()
        except OSError, ValueError:
            raise WorkerDiedError from None
        return cast(Result, _unpack(answer))

    def stop(self) -> None:
        """The worker is the cluster's, and lives on."""


def _parallel_map[Part, Result](
    client: Client, work: Callable[[Part], Result], parts: Iterable[Part]
) -> Iterator[Result]:
    # A task, not scattered data: the scheduler can make it again if its worker dies.
    packed = client.submit(bytes, _pack(work), pure=False)
    most = PARTS_PER_WORKER * max(1, len(client.nthreads()))
    waiting: deque[Future] = deque()
    for part in parts:
        waiting.append(client.submit(_execute, packed, pickle.dumps((part,)), pure=False))
        if len(waiting) >= most:
            yield _result(waiting.popleft())
    yield from map(_result, waiting)


def _run_job[Result](work: Callable[..., Result], queue: str) -> Result:
    with worker_client() as client:  # gives up this worker's slot, which the job's own trials may need
        steps = Queue(queue, client=client)
        return work(progress=lambda *step: steps.put(step), parallel_map=partial(_parallel_map, client))


def _pack(work: Callable[..., Any]) -> bytes:
    return pickle.dumps((conditions.current(), work))


def _execute(packed: bytes, arguments: bytes = pickle.dumps(())) -> bytes:
    try:
        in_force, work = pickle.loads(packed)
        if in_force != conditions.current():
            conditions.unsafe_override(in_force)
        return pickle.dumps((work(*pickle.loads(arguments)), None))
    except Exception as error:
        return pickle.dumps((None, error))


def _result(future: Future) -> Any:
    try:
        return _unpack(future.result())
    except KilledWorker:  # Dask has tried it on several workers
        raise WorkerDiedError from None


def _unpack(answer: bytes) -> Any:
    result, error = pickle.loads(answer)
    if error:
        raise error
    return result
