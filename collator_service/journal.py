"""The operator's log of erasures, purges, exports, amendments and revocations. It names no person."""

import json
import os
from contextlib import suppress
from typing import Any

from collator_service.state import State
from shared import conditions
from shared.utc import format_utc

FILE = "journal.jsonl"


def record(state: State, action: str, **facts: object) -> None:
    """Add one entry. `facts` may hold counts, stores' names and terms, but no ID, host or query."""
    entry = json.dumps({"time": format_utc(conditions.now()), "action": action, **facts})
    (path := state.root / FILE).touch(mode=0o600)
    with path.open("a") as file:
        file.write(f"\n{entry}")  # so that it never continues a line that a power cut left unfinished
        file.flush()
        os.fsync(file.fileno())


def entries(state: State) -> list[dict[str, Any]]:
    """Return every whole entry, oldest first."""
    path, found = state.root / FILE, []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            found.append(json.loads(line))
    return found
