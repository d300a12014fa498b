"""What a collator's operator can set."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from shared.storage.settings import HostPort, PartySettings


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError("a list's path must start at /, so that every command finds it")
    return path


ListFiles = tuple[Annotated[Path, AfterValidator(_absolute)], ...]


class CollatorSettings(PartySettings):
    """The contents of a collator's `settings.toml`."""

    address: HostPort
    """Where stores reach this collator. It goes into invites and the server's certificate."""
    listen: HostPort | None = None
    """Where the server binds, if not at `address`."""
    metrics_listen: HostPort | None = None
    workers: int = Field(default=1, ge=1, le=256)
    """Jobs that train at once."""
    job_memory_mb: int | None = Field(default=None, ge=1)
    job_hours: float = Field(default=6, gt=0)
    retention_days: int = Field(default=90, ge=1)
    refresh_days: int = Field(default=180, ge=1)
    invite_days: int = Field(default=7, ge=1, le=365)
    deny_hosts: tuple[str, ...] = ()
    deny_terms: tuple[str, ...] = ()
    deny_files: ListFiles = ()
    sensitive_files: dict[str, ListFiles] = Field(default_factory=dict)
    """More hosts for each sensitive category, in the hosts or UT1 format."""
    allow_hosts: tuple[str, ...] = ()
    """Hosts that are wrongly taken for sensitive."""
    dask_scheduler: HostPort | None = None
    dask_authority: Path | None = None
    dask_certificate: Path | None = None
    dask_key: Path | None = None
