"""Running the application under uvicorn."""

import gc
import signal
import socket
import ssl
import sys
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn
from threadpoolctl import threadpool_limits

from shared.errors import InputError
from shared.runtime import events
from shared.wire.address import Address, is_loopback
from store_agent.http.app import create_app
from store_agent.http.connections import BoundedConnection, reporting
from store_agent.http.options import MAX_CONNECTIONS, MAX_REQUEST_SECONDS, ServeOptions

_SEND_BUFFER_BYTES = 2**17
"""Left to grow, the kernel's buffer takes megabytes for each client, and hides a slow one's progress."""


def serve(
    model: Path | str,
    options: ServeOptions | None = None,
    *,
    token: str | None = None,
    state: Path | str | None = None,
) -> None:
    """Serve the model file until SIGTERM or SIGINT, then finish the requests in hand."""
    options = options or ServeOptions()
    listen = Address.parse(options.listen)
    family, address = _resolve(listen)
    if token is None and not is_loopback(address[0]):
        raise InputError(
            f"Other machines can reach {listen}, so it needs a token. "
            "Give --token-file or set SIDELIGHT_TOKEN, or listen on 127.0.0.1."
        )
    if options.tls_key and not options.tls_certificate:
        raise InputError("--tls-key needs --tls-certificate.")
    config = uvicorn.Config(
        reporting(create_app(model, token=token, rate_limit=options.rate_limit, state=state)),
        http="httptools",
        ws="none",
        access_log=False,  # a URL holds a customer's ID
        log_config=None,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS + 1,
        timeout_graceful_shutdown=MAX_REQUEST_SECONDS,
        ssl_certfile=options.tls_certificate,
        ssl_keyfile=options.tls_key,
    )
    try:
        config.load()
    except ssl.SSLError, FileNotFoundError:
        raise InputError("The TLS certificate and key are missing, not PEM files, or not a pair.") from None
    config.http_protocol_class = partial(BoundedConnection, config.http_protocol_class)  # type: ignore[assignment]
    # Spare threads in BLAS, and collections that walk every library's objects, both stall requests.
    gc.freeze()
    sys.setswitchinterval(0.0002)  # or each request waits 5 ms at a time for a thread that loads a model
    with socket.create_server(address, family=family) as listener, threadpool_limits(1, "blas"):
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        events.event("serving", listen=str(listen), tls=config.is_ssl)
        _Server(config).run([listener])


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGINT:  # someone at a keyboard does not want to wait for a slow client
            self.config.timeout_graceful_shutdown = 0
        super().handle_exit(sig, frame)


def _resolve(listen: Address) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    try:
        found = socket.getaddrinfo(listen.host, listen.port, type=socket.SOCK_STREAM)
    except socket.gaierror, UnicodeError:
        raise InputError("The host of --listen has no address. Give one of this machine's.") from None
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, address
