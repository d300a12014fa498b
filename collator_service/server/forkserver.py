"""A process that loads the training code once, and forks a fresh worker for each job.

Loading takes longer than a small job. The fork server never opens a connection and never sees a job, so its
children inherit no gRPC thread to deadlock on and nothing of another store's. The standard library's and
loky's pools do not fit, since a busy worker of theirs outlives a parent that is killed.
"""

import os
import signal
import socket
import struct
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress

from collator_service import metrics
from shared.parallel.worker import Worker, WorkerDiedError, answer_calls, die_with, spawn

RETRY_SECONDS = 30

_NUMBER = struct.Struct("q")


class ForkServer:
    """Keeps the process running, and calls `on_change` when `is_ready` may have changed."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.is_ready: bool | None = None
        """Whether a worker can be had. None while the training code loads."""
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._running = _Running()
        threading.Thread(target=self._supervise, args=(on_change,), daemon=True).start()

    def worker(self) -> Worker:
        """Wait until the training code has loaded, and fork. A process that has died is replaced first."""
        if sys.platform != "linux":  # elsewhere, system libraries are not safe to fork
            return Worker()
        with self._lock:
            if self._running.process.poll() is not None and not self._stopping.is_set():
                self._running = _Running()
            running = self._running
        return Worker(lambda pipe: _Child(running, pipe))

    def stop(self) -> None:
        """End the process, and with it every worker."""
        with self._lock:
            self._stopping.set()
            self._running.process.kill()
        self._running.process.wait()

    def _supervise(self, on_change: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            try:
                self.worker().stop()
            except (WorkerDiedError, OSError) as error:
                self.is_ready = False
                on_change()
                if not self._stopping.is_set():
                    metrics.failure("loading_error", error)
                self._stopping.wait(RETRY_SECONDS)
            else:
                self.is_ready = True
                on_change()
                self._running.process.wait()
                self.is_ready = None
                on_change()


class _Running:
    def __init__(self) -> None:
        self._pipe, theirs = socket.socketpair()
        with theirs:
            self.process = spawn(theirs, __name__)
        self._lock = threading.Lock()

    def ask(self, pid: int, handles: list[int]) -> int:
        """With a handle, fork a child that answers on it; without, wait for the child `pid` to end."""
        with self._lock:
            try:
                socket.send_fds(self._pipe, [_NUMBER.pack(pid)], handles)
                return int(_NUMBER.unpack(self._pipe.recv(_NUMBER.size))[0])
            except OSError, struct.error:
                raise WorkerDiedError(self.process.wait()) from None


class _Child:
    """The fork server reaps a child only when asked, so until then its number cannot be another process's."""

    def __init__(self, server: _Running, pipe: socket.socket) -> None:
        self.pid = server.ask(0, [pipe.fileno()])
        self._server, self._lock = server, threading.Lock()
        self._status: int | None = None

    def kill(self) -> None:
        with self._lock, suppress(ProcessLookupError):
            if self._status is None and self._server.process.poll() is None:
                os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        with self._lock:
            if self._status is None:
                try:
                    self._status = self._server.ask(self.pid, [])
                except WorkerDiedError as error:  # its children end with it
                    self._status = error.status or 1
            return self._status


def _fork_on_request(pipe: socket.socket) -> None:
    server = os.getpid()
    while (request := socket.recv_fds(pipe, _NUMBER.size, 1))[0]:
        number, handles, *_ = request
        if not handles:
            answer = os.waitstatus_to_exitcode(os.waitpid(_NUMBER.unpack(number)[0], 0)[1])
        elif answer := os.fork():
            os.close(handles[0])
        else:
            try:
                pipe.close()
                answer_calls(handles[0], server)
            finally:
                os._exit(1)
        pipe.send(_NUMBER.pack(answer))


if __name__ == "__main__":
    die_with(int(sys.argv[2]))
    from collator_service.pipeline.run import warm_up

    warm_up()
    # The only other threads are the one that watches the parent and BLAS's, which are fork-safe.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
    with suppress(OSError):
        _fork_on_request(socket.socket(fileno=int(sys.argv[1])))
