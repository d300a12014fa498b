"""What a store's operator can set."""

from pydantic import Field

from shared.storage.settings import HostPort, PartySettings


class AgentSettings(PartySettings):
    """The store's `settings.toml`."""

    collator_address: HostPort | None = None
    """In place of the invite's, if the collator has moved."""
    connect_seconds: float = Field(default=20, gt=0)
    """How long to wait for the collator's first answer."""
    patience_seconds: float = Field(default=600, gt=0)
    """How long to wait for it to come back, once it has answered."""
