"""A process that loads the training code once, and forks a fresh worker for each job.

Loading takes longer than a small job. The template never opens a connection and never sees a job, so its
copies inherit no gRPC thread to deadlock on and nothing of another store's.
"""

import os
import signal
import socket
import struct
import sys
import threading
import warnings
from contextlib import suppress

from shared.parallel.worker import Worker, WorkerDiedError, answer_calls, die_with, spawn

_NUMBER = struct.Struct("q")


class ForkServer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = _Running()

    def worker(self) -> Worker:
        """Waits until the template has loaded. One that has died is replaced."""
        if sys.platform != "linux":  # elsewhere, system libraries are not safe to fork
            return Worker()
        with self._lock:
            if self._running.process.poll() is not None:
                self._running = _Running()
            running = self._running
        return Worker(lambda pipe: _Copy(running, pipe))

    def stop(self) -> None:
        self._running.process.kill()
        self._running.process.wait()


class _Running:
    def __init__(self) -> None:
        self._pipe, theirs = socket.socketpair()
        with theirs:
            self.process = spawn(theirs, __name__)
        self._lock = threading.Lock()

    def ask(self, pid: int, handles: list[int]) -> int:
        """With a handle, fork a copy that answers on it; without, wait for the copy `pid` to end."""
        with self._lock:
            try:
                socket.send_fds(self._pipe, [_NUMBER.pack(pid)], handles)
                return int(_NUMBER.unpack(self._pipe.recv(_NUMBER.size))[0])
            except (OSError, struct.error):
                raise WorkerDiedError(self.process.wait()) from None


class _Copy:
    """The template reaps a copy only when asked, so until then its number cannot be another process's."""

    def __init__(self, template: _Running, pipe: socket.socket) -> None:
        self.pid = template.ask(0, [pipe.fileno()])
        self._template, self._lock = template, threading.Lock()
        self._status: int | None = None

    def kill(self) -> None:
        with self._lock, suppress(ProcessLookupError):
            if self._status is None and self._template.process.poll() is None:
                os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        with self._lock:
            if self._status is None:
                try:
                    self._status = self._template.ask(self.pid, [])
                except WorkerDiedError as error:  # its copies end with it
                    self._status = error.status or 1
            return self._status


def _fork_on_request(pipe: socket.socket) -> None:
    template = os.getpid()
    while (request := socket.recv_fds(pipe, _NUMBER.size, 1))[0]:
        number, handles, *_ = request
        if not handles:
            answer = os.waitstatus_to_exitcode(os.waitpid(_NUMBER.unpack(number)[0], 0)[1])
        elif answer := os.fork():
            os.close(handles[0])
        else:
            try:
                pipe.close()
                answer_calls(handles[0], template)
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
