"""The layout of a collator's state directory."""

from dataclasses import dataclass
from pathlib import Path

from shared.storage.state_dir import Format

FORMAT = Format("collator", version=2, made_by="collator init")


@dataclass(frozen=True)
class State:
    """The paths in one state directory."""

    root: Path

    @property
    def authority(self) -> Path:
        """The certificate authority's certificate and private key."""
        return self.root / "authority.json"

    @property
    def registry(self) -> Path:
        """Partners, their certificates and their jobs."""
        return self.root / "registry.db"

    @property
    def editions(self) -> Path:
        """The editions of cohorts, and the draws."""
        return self.root / "editions.db"

    @property
    def logs(self) -> Path:
        """The log store."""
        return self.root / "logs"

    @property
    def partners(self) -> Path:
        """One folder for each partner: its cached hashes and a folder for each of its jobs."""
        return self.root / "partners"

    @property
    def restored(self) -> Path:
        """Exists only while `restore` moves its result into place."""
        return self.root / "restored"

    def lock(self, name: str) -> Path:
        """The file of a named lock."""
        return self.root / f"{name}.lock"
