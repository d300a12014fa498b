"""The model being served, kept in step with its file."""

import logging
import threading
from pathlib import Path

from shared.conditions import now
from shared.errors import StateError
from store_agent.model.contents import Model
from store_agent.model.file import load_model

POLL_SECONDS = 0.2

log = logging.getLogger("sidelight.http")


class LiveModel:
    """A request reads `model` once and keeps it, so a swap drops nothing and mixes nothing."""

    model: Model
    loaded_at: float

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stale = False
        self.loads = self.failures = 0
        self._lock = threading.Lock()
        self._seen = self._stamp()
        self._load()

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        """Take up the file if it has changed. If it cannot be used, keep the model that serves now."""
        with self._lock:
            # Stamped before reading: a file that changes meanwhile is read again.
            stamp = self._stamp()
            if stamp == self._seen:
                return
            self._seen = stamp
            try:
                self._load()
            except (StateError, OSError, MemoryError) as error:
                self.stale = True
                self.failures += 1
                log.error("Still serving the previous model. %s", str(error) or "Memory ran out.")

    def _load(self) -> None:
        model = load_model(self.path)
        model.warm()
        self.model, self.loaded_at, self.stale = model, now(), False
        self.loads += 1
        log.info("Loaded a model of %d customers and %d items.", len(model.customer_ids), len(model.item_ids))

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
