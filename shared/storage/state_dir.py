"""A party's state directory: its format version, its upgrades and its settings file."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from shared.errors import StateError
from shared.storage.files import clear_drafts, locked, sync, write_private

STAMP = "format.json"
SETTINGS = "settings.toml"
UNFINISHED = "upgrading"
"""A file that exists from the start of an upgrade to its end."""


class DamagedStampError(StateError):
    """The file that gives a directory's format cannot be read."""


@dataclass(frozen=True)
class Format:
    """The kind and version of a state directory."""

    kind: str
    version: int
    made_by: str
    """The command that makes such a directory."""

    def exists(self, state: Path) -> bool:
        """Whether `state` is complete. Raises StateError if it is of another kind or a newer version."""
        try:
            stamp = json.loads((state / STAMP).read_bytes())
            kind, version, ready = stamp["kind"], int(stamp["version"]), stamp["ready"]
        except FileNotFoundError, NotADirectoryError:
            return False
        except ValueError, KeyError, TypeError:
            raise DamagedStampError(f"{state / STAMP} is damaged. Restore it from a backup.") from None
        if kind != self.kind:
            raise StateError(f"{state} is not a {self.kind} state directory. Give each party its own.")
        if version > self.version:
            raise StateError(
                f"{state} has format version {version}, and this Sidelight reads up to {self.version}. "
                "Upgrade Sidelight."
            )
        if (owner := (state / STAMP).stat().st_uid) != os.geteuid() == 0:
            raise StateError(
                f"{state} belongs to user {owner}, who could not open the files that root would add. "
                f"Run the command as that user, with `sudo -u '#{owner}'`."
            )
        return bool(ready)

    def require(self, state: Path) -> None:
        """Raise StateError unless `state` is a complete directory of this format."""
        if not self.exists(state):
            raise StateError(f"{state} holds no {self.kind} state. Run `{self.made_by}` first.")

    @contextmanager
    def creating(self, state: Path) -> Iterator[None]:
        """Fill a new directory. It counts only once the block ends; a half-made one is cleared."""
        if self.exists(state):
            raise StateError(f"{state} already holds a {self.kind} state.")
        if state.is_file():
            raise StateError(f"{state} is a file. Give --state an empty or new directory.")
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        others = contents(state)
        if others and not (state / STAMP).exists():
            raise StateError(f"{state} holds other files. Give an empty or new directory.")
        for path in others:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        state.chmod(0o700)
        self.stamp(state, ready=False)
        yield
        self.stamp(state)

    def upgrade(self, state: Path, migrate: Callable[[], None], *, lock: Path, busy: str) -> None:
        """Run `migrate`, which must be safe to repeat, if `state` is older than this or half upgraded.

        An older release holds `lock` while it works, and then `busy` is raised. The new version is stamped
        first, so that no older release opens a directory that is half upgraded.
        """

        def is_due() -> bool:
            version = int(json.loads((state / STAMP).read_bytes())["version"])
            return version < self.version or (state / UNFINISHED).exists()

        if not is_due():
            return
        with locked(state / "upgrade.lock"):
            if is_due():  # another process may have been quicker
                with locked(lock, busy=busy):
                    write_private(state / UNFINISHED, b"")
                    self.stamp(state)
                    migrate()
                    (state / UNFINISHED).unlink()
                    sync(state)

    def stamp(self, state: Path, *, ready: bool = True) -> None:
        """Mark `state` as being of this format, and as complete or not."""
        stamp = {"kind": self.kind, "version": self.version, "ready": ready}
        write_private(state / STAMP, json.dumps(stamp).encode())


def contents(state: Path) -> list[Path]:
    """What a directory holds beyond the files that a new one may have."""
    clear_drafts(state)
    kept = (STAMP, SETTINGS, "lost+found")
    return [path for path in state.iterdir() if path.name not in kept and path.suffix != ".lock"]
