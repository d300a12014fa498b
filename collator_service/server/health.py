"""The standard gRPC health service: the server's side of it, and a check as a supervisor would make."""

import time
from typing import Any

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_health.v1.health import HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from collator_service.partners.authority import Authority
from collator_service.settings import CollatorSettings
from collator_service.state import State
from shared.errors import StateError, UnreachableError
from shared.wire.address import Address
from shared.wire.transport import open_channel

SERVICES = ("", "sidelight.v1.Collator")
WAIT_SECONDS = 5
LOADING_SECONDS = 120
"""The first start after an install compiles the solver."""

_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_STATUS = {
    True: HealthCheckResponse.SERVING,
    False: HealthCheckResponse.NOT_SERVING,
    None: HealthCheckResponse.UNKNOWN,
}


def report_health(checks: HealthServicer, can_run_jobs: bool | None) -> None:
    """Say whether the server can run jobs. None means that it is still loading the training code."""
    for service in SERVICES:
        checks.set(service, _STATUS[can_run_jobs])


def check_health(state: State, settings: CollatorSettings) -> None:
    """Raise unless the server answers, and can run jobs. One that is still loading is waited for."""
    authority = Authority(state.authority)
    host, port = Address.parse(settings.listen or settings.address)
    deadline = time.monotonic() + LOADING_SECONDS
    with open_channel(
        str(Address(_LOOPBACK.get(host, host), port)),
        authority.certificate,
        authority.client_credential(days=1),  # every call needs one; this one names no store
        name=Address.parse(settings.address).host,
    ) as channel:
        stub: Any = health_pb2_grpc.HealthStub(channel)
        while True:
            try:
                status = stub.Check(HealthCheckRequest(), timeout=WAIT_SECONDS).status
            except grpc.RpcError:
                raise UnreachableError(
                    "The server does not answer. Start it with `collator serve`."
                ) from None
            if status != HealthCheckResponse.UNKNOWN or time.monotonic() > deadline:
                break
            time.sleep(0.1)
    if status != HealthCheckResponse.SERVING:
        raise StateError("The server answers, but it cannot run jobs. Its log says why.")
