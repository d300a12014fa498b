"""A child process that runs functions, one at a time.

`multiprocessing` does not fit: its `fork` deadlocks with gRPC's threads, and its `spawn` runs the caller's
script again. A busy worker of `loky` outlives a killed parent, and is slower to start.
"""

import operator
import os
import pkgutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Protocol

from shared import conditions
from shared.errors import SidelightError


class WorkerDiedError(SidelightError):
    """A worker ended in the middle of a call, with this exit status if it is known."""

    def __init__(self, status: int | None = None) -> None:
        super().__init__("A worker process died, perhaps for lack of memory. Run the command again.")
        self.status = status


class StatefulWorker(Protocol):
    """A process, here or on a cluster, in which successive calls see the same module state."""

    def call[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Return or raise what `work(*arguments)` does in the worker."""

    def stop(self) -> None:
        """End the worker."""


class _Named(str):
    """Unpickles as the object of that name."""

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (str(self),)


class Process(Protocol):
    """What a `Worker` needs of its process. `subprocess.Popen` is one."""

    pid: int

    def kill(self) -> None:
        """Send SIGKILL."""

    def wait(self) -> int:
        """Wait for the end, and return the exit status."""


def spawn(pipe: socket.socket, module: str = "shared.parallel.worker") -> subprocess.Popen[bytes]:
    """Run `module` in a new interpreter, with the number of `pipe` and of this process as its arguments."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(pipe.fileno()), str(os.getpid())],
        stdin=subprocess.DEVNULL,
        pass_fds=[pipe.fileno()],
        process_group=0,  # Ctrl-C is for the parent to handle
    )


class Worker:
    """A child process under this one's conditions, which ends when this one does."""

    def __init__(self, start: Callable[[socket.socket], Process] = spawn) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = start(theirs)
        self.pid = self._process.pid
        self._pipe = Connection(ours.detach())
        self._lock = threading.Lock()
        self._pipe.send(conditions.current())

    def call[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Return or raise what `work(*arguments)` does in the worker."""
        with self._lock:
            try:
                self._pipe.send((work, arguments))
                result: Result
                result, error = self._pipe.recv()
            except EOFError, OSError:
                raise WorkerDiedError(self._process.wait()) from None
        if error:
            raise error
        return result

    def call_named(self, name: str, *arguments: Any) -> Any:
        """Call `module:function`, which this process then need not import."""
        return self.call(operator.call, _Named(name), *arguments)

    def stop(self) -> None:
        """Kill the process, even in the middle of a call."""
        self._process.kill()
        self._process.wait()


def die_with(parent: int) -> None:
    """End this process soon after `parent` does, however that ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def answer_calls(handle: int, parent: int) -> None:
    """In the worker, run each call that arrives on the socket `handle` until it closes."""
    die_with(parent)
    with Connection(handle) as pipe, suppress(EOFError, OSError):
        conditions.unsafe_override(pipe.recv())
        while True:
            work, arguments = pipe.recv()
            try:
                answer: tuple[Any, Exception | None] = work(*arguments), None
            except Exception as error:
                answer = None, error
            pipe.send(answer)


if __name__ == "__main__":
    answer_calls(*map(int, sys.argv[1:]))
