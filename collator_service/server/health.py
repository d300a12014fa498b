"""Asks a running server for its gRPC health, as a supervisor on the same machine would."""

from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from collator_service.partners.authority import Authority
from collator_service.settings import CollatorSettings
from collator_service.state import State
from shared.wire.address import Address
from shared.wire.transport import open_channel

WAIT_SECONDS = 5
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def is_serving(state: State, settings: CollatorSettings) -> bool:
    """The health service needs a client certificate like any other, so this makes one that names no store."""
    authority = Authority(state.authority)
    host, port = Address.parse(settings.listen or settings.address)
    with open_channel(
        str(Address(_LOOPBACK.get(host, host), port)),
        authority.certificate,
        authority.client_credential(days=1),
        name=Address.parse(settings.address).host,
    ) as channel:
        try:
            stub: Any = health_pb2_grpc.HealthStub(channel)
            reply = stub.Check(health_pb2.HealthCheckRequest(), timeout=WAIT_SECONDS)
        except grpc.RpcError:
            return False
    return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)
