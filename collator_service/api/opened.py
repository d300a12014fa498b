"""Opens a collator's state directory for the methods of the API."""

from pathlib import Path

from collator_service.jobs import queue
from collator_service.logs.store import LogStore
from collator_service.operations.upgrade import upgrade_state
from collator_service.partners import registry
from collator_service.settings import CollatorSettings
from collator_service.state import FORMAT, State
from shared.errors import StateError


class OpenedState:
    """A checked state directory, with its settings and stores."""

    def __init__(self, state: Path | str) -> None:
        self.state = State(Path(state).absolute())
        if self.state.restored.exists():
            raise StateError(f"A restore into {state} was interrupted. Run `collator restore` again.")
        FORMAT.require(Path(state))
        upgrade_state(self.state)
        self.settings = CollatorSettings.load(self.state.root)
        self._logs = LogStore.of(self.state)
        self._registry, self._queue = registry.Registry(self.state), queue.Queue(self.state)
