"""gRPC settings for both ends, side by side, since they must agree."""

import grpc

from shared.wire.address import Address, is_loopback
from shared.wire.certificates import Credential
from shared.wire.limits import MAX_MESSAGE_BYTES

PING_MS = 20_000
"""The quiet time before a ping, and then the time that a store waits for its answer."""
BULK_PING_MS = 300_000
"""The wait for a ping that may be queued behind megabytes of data on a slow link."""

_TIMEOUTS = ("grpc.keepalive_timeout_ms", "grpc.http2.ping_timeout_ms", "grpc.http2.settings_timeout")
_BOTH = {
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    "grpc.max_send_message_length": MAX_MESSAGE_BYTES,
    "grpc.keepalive_time_ms": PING_MS,
    **dict.fromkeys(_TIMEOUTS, BULK_PING_MS),
    "grpc.http2.max_pings_without_data": 0,
}

CLIENT_OPTIONS = _BOTH | {
    "grpc.use_local_subchannel_pool": 1,  # a new channel must not inherit an old one's back-off
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 2_000,
}

SERVER_OPTIONS = _BOTH | {
    "grpc.http2.min_ping_interval_without_data_ms": PING_MS // 2,  # or a quiet call gets too_many_pings
    "grpc.so_reuseport": 0,  # or a second server would share the port in silence
    "grpc.server_handshake_timeout_ms": 10_000,  # a connection that never speaks soon frees its place
    "grpc.max_connection_idle_ms": 600_000,
}


def open_channel(
    address: str, authority: str, credential: Credential, *, name: str | None = None, bulk: bool = False
) -> grpc.Channel:
    """Open mutual TLS that trusts `authority` alone.

    `name` is the server's, for a call from its own machine. A `bulk` channel bears a slow link, and so
    takes longer to notice a dead one.
    """
    tls = grpc.ssl_channel_credentials(
        authority.encode(), credential.key.encode(), credential.certificate.encode()
    )
    options: dict[str, object] = {**CLIENT_OPTIONS}
    if not bulk:
        options |= dict.fromkeys(_TIMEOUTS, PING_MS)
    if name:
        options["grpc.ssl_target_name_override"] = name
    if name or is_loopback(Address.parse(address).host):  # gRPC would send even these through a proxy
        options["grpc.enable_http_proxy"] = 0
    return grpc.secure_channel(f"dns:///{address}", tls, list(options.items()))
