"""Takes a state directory from an older format to today's, however often that is interrupted."""

import json
from collections.abc import Callable
from pathlib import Path

from shared.storage.files import locked, sync, write_private
from shared.storage.state_dir import STAMP, Format

UNFINISHED = "upgrading"
"""A file that exists from the start of an upgrade to its end."""


def upgrade(form: Format, state: Path, migrate: Callable[[], None], *, lock: Path, busy: str) -> None:
    """Run `migrate`, which must be safe to repeat, if `state` is older than `form` or half upgraded.

    An older release holds `lock` while it works, and then `busy` is raised. The new version is stamped
    first, so that no older release opens a directory that is half upgraded.
    """

    def is_due() -> bool:
        version = int(json.loads((state / STAMP).read_bytes())["version"])
        return version < form.version or (state / UNFINISHED).exists()

    if not is_due():
        return
    with locked(state / "upgrade.lock"):
        if is_due():  # another process may have been quicker
            with locked(lock, busy=busy):
                write_private(state / UNFINISHED, b"")
                form.stamp(state)
                migrate()
                (state / UNFINISHED).unlink()
                sync(state)
