"""Starts the server, keeps house while it runs, and stops it cleanly."""

import resource
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from prometheus_client import start_http_server

from collator_service import metrics
from collator_service.jobs.queue import Queue
from collator_service.partners.authority import Authority
from collator_service.partners.registry import Registry
from collator_service.server.dispatch import Dispatch
from collator_service.server.health import report_health
from collator_service.server.scheduler import Scheduler
from collator_service.server.service import Service
from collator_service.settings import CollatorSettings
from collator_service.state import State
from shared import conditions
from shared.conditions import DAY
from shared.errors import StateError
from shared.parallel.worker import Worker
from shared.runtime import events
from shared.storage.files import locked
from shared.wire.address import Address
from shared.wire.transport import SERVER_OPTIONS

THREADS = 1024
"""Made only as needed: enough for 64 stores that each hold every call they may."""
OPEN_FILES = 16_384
STOP_GRACE_SECONDS = 1
HOUSEKEEPING_SECONDS = 3600
HOUSEKEEPING_RETRY_SECONDS = 300


@contextmanager
def serving(state: State, settings: CollatorSettings) -> Iterator[None]:
    """Serve for the length of the block."""
    with ExitStack() as stack:
        stack.enter_context(locked(state.lock("server"), busy=f"A collator is already serving {state.root}."))
        checks = health.HealthServicer()
        scheduler = Scheduler(state, settings, partial(report_health, checks))
        service = Service(state, settings, scheduler)
        server = grpc.server(
            ThreadPoolExecutor(THREADS),
            handlers=[Dispatch(state, service).handler()],
            options=[
                *SERVER_OPTIONS.items(),
                ("grpc.max_allowed_incoming_connections", _room_for_connections()),
            ],
            maximum_concurrent_rpcs=THREADS,
        )
        listen = settings.listen or settings.address
        try:
            server.add_secure_port(listen, _credentials(Authority(state.authority), settings.address))
        except RuntimeError:
            raise StateError(
                f"Cannot listen on {listen}: the port is taken, or the address is not this machine's. "
                "Free the port, or set `listen` in settings.toml."
            ) from None
        if settings.metrics_listen:
            stack.enter_context(_serving_metrics(settings.metrics_listen))
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)

        metrics.start_at_zero()
        stack.callback(events.event, "stopped")
        stack.callback(service.blinding.stop)
        scheduler.start()
        stack.callback(scheduler.stop)
        server.start()
        stack.callback(lambda: server.stop(STOP_GRACE_SECONDS).wait())
        stack.callback(checks.enter_graceful_shutdown)
        stack.enter_context(_keeping_house(state, scheduler))
        events.event("serving", listen=listen)
        yield


def _room_for_connections() -> int:
    """Raise the limit on open files, and give connections half of it, so that idle ones starve no job."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS refuses more than its own ceiling
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2


def _credentials(authority: Authority, address: str) -> grpc.ServerCredentials:
    """The server's own key lives in memory, and is replaced by the first connection of each day."""
    issued = 0.0

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal issued
        if abs(conditions.now() - issued) < DAY:  # a clock that was wrong may have stepped back
            return None
        own, issued = authority.server_credential(Address.parse(address).host), conditions.now()
        return grpc.ssl_server_certificate_configuration(
            [(own.key.encode(), own.certificate.encode())], authority.certificate.encode()
        )

    first = renewed()
    assert first
    return grpc.dynamic_ssl_server_credentials(first, renewed, require_client_authentication=True)  # type: ignore[arg-type]


@contextmanager
def _serving_metrics(listen: str) -> Iterator[None]:
    host, port = Address.parse(listen)
    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        raise StateError(
            f"Cannot serve metrics on {listen}: {error.strerror}. Free the port, or change `metrics_listen`."
        ) from None
    with server:
        try:
            yield
        finally:
            server.shutdown()


@contextmanager
def _keeping_house(state: State, scheduler: Scheduler) -> Iterator[None]:
    stopping = threading.Event()
    workers: list[Worker] = []

    def one_round() -> None:
        Registry(state).sweep()
        Queue(state).sweep(spare=scheduler.arriving)
        workers[:] = [Worker()]  # expiry and newcomers need memory that the server should not keep
        try:
            if not stopping.is_set():
                workers[0].call(events.log_to_stderr)
                workers[0].call_named("collator_service.operations.deletion:keep_house", state)
        finally:
            workers[0].stop()

    def loop() -> None:
        last, pause = 0.0, HOUSEKEEPING_SECONDS
        while not stopping.wait(1):
            if abs(conditions.now() - last) < pause:  # the clock may also be set back
                continue
            last, pause = conditions.now(), HOUSEKEEPING_SECONDS
            try:
                one_round()
            except Exception as error:
                pause = HOUSEKEEPING_RETRY_SECONDS
                if not stopping.is_set():
                    metrics.failure("housekeeping_error", error)

    thread = threading.Thread(target=loop, name="housekeeping", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        for worker in workers:
            worker.stop()
        thread.join()
