"""The model being served, kept in step with its file."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from shared.conditions import now
from shared.errors import InputError, StateError
from shared.runtime import events
from store_agent.experiments.arms import ARMS, running
from store_agent.model.contents import Model
from store_agent.model.file import load_model
from store_agent.publishing import ModelFile
from store_agent.ranking.scoring import scorer_of
from store_agent.ratings.predicting import RatingModel
from store_agent.recommending.search import search
from store_agent.searching.index import index_of

POLL_SECONDS = 0.2
RETRY_SECONDS = 30
"""A load can fail for a passing reason, such as a lack of memory."""


class LiveModel:
    """Holds the current model. A request reads `model` once, so a reload cannot change it half way."""

    model: Model
    loaded_at: float

    def __init__(self, path: Path, state: Path | str | None = None) -> None:
        self.path, self.state = path, state
        self.stale = False
        self.loads = self.failures = 0
        self._lock = threading.Lock()
        self._seen, self._tried = self._stamp(), time.monotonic()
        self._load()

    def follow(self, stop: threading.Event) -> None:
        """Look at the file several times a second, until `stop` is set."""
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        """Take up the file if it has changed. If it cannot be used, keep the model that serves now."""
        with self._lock:
            # Stamped before reading: a file that changes meanwhile is read again.
            stamp = self._stamp()
            retry = self.stale and time.monotonic() - self._tried >= RETRY_SECONDS
            if stamp == self._seen and not retry:
                return
            self._seen, self._tried = stamp, time.monotonic()
            try:
                self._load()
            except Exception as error:  # whatever it is, this thread must live to see the next file
                self.stale = True
                self.failures += 1
                cause = error if isinstance(error, StateError | OSError) else type(error).__name__
                events.event("model_refused", cause=str(cause))

    def _load(self) -> None:
        # Someone may have copied in a file from before an erasure.
        model = ModelFile(self.path, self.state).without_erased(load_model(self.path))
        _warm(model)
        self.model, self.loaded_at, self.stale = model, now(), False
        self.loads += 1
        events.event("model_loaded", customers=len(model.customer_ids), items=len(model.item_ids))

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _warm(model: Model) -> None:
    """Build every index now, so that no request waits for one."""
    experiment = running(model)
    for served in (model, *(ARMS[arm](model) for arm in (experiment.arms if experiment else ()))):
        served.warm()
        scorer_of(served).warm()
    index_of(model).warm()
    search(model, "warm")
    with suppress(InputError, StateError):  # a model without usable ratings says so when it is asked
        model.derived(RatingModel)
