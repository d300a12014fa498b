"""The server's settings and limits."""

from dataclasses import dataclass
from pathlib import Path

from shared.options import option

MAX_HEAD_BYTES = 65_536
MAX_BODY_BYTES = 4 * 2**20
MAX_AHEAD_BYTES = 2**20
"""The most that a client may send ahead, as pipelined requests that wait for their turn."""
MAX_CONNECTIONS = 512
MAX_REQUEST_SECONDS = 10
"""A client has this long for a request's head, again for its body, and again for each part of a reply."""
MAX_ITEMS = 1000
"""The most items in a page, a basket or any list of feedback."""
MAX_OFFSET = 10_000
MAX_FILTER_IDS = 200_000
MAX_ID_LENGTH = 4096
MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class ServeOptions:
    """Where and how the server listens."""

    listen: str = option("127.0.0.1:8080", "HOST:PORT. Any address but loopback needs a token.")
    rate_limit: int = option(0, "The most requests a second, from all callers together. 0 is no limit.")
    tls_certificate: Path | None = option(None, "Serve HTTPS with this PEM certificate chain.")
    tls_key: Path | None = option(None, "The certificate's private key, if it is in another file.")
