"""The one path that every call takes.

1. Know the store by its certificate, before reading any message.
2. Hold it to its rate.
3. Parse each request, and hand it to the service.
4. Seal each reply, having checked again that the store is still a partner (unless it has just left).
5. Turn any failure into a fixed code.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from collator_service import gate, inbound, metrics
from collator_service.audit.reports import AuditLog
from collator_service.partners.registry import Registry
from collator_service.refusals import RefuseError, refusal_for
from collator_service.server.service import Call, Service
from collator_service.server.throttle import Throttle
from collator_service.state import State
from shared.runtime import events
from shared.wire import certificates
from shared.wire import collator_pb2 as pb
from shared.wire.traffic import Meter

SERVICE = pb.DESCRIPTOR.services_by_name["Collator"]


class Dispatch:
    """Takes each call through the steps above."""

    def __init__(self, state: State, service: Service) -> None:
        self._registry, self._audit_log = Registry(state), AuditLog(state)
        self._service, self._throttle = service, Throttle()

    def handler(self) -> grpc.GenericRpcHandler:
        """Serve every method as a stream of bytes, or gRPC would read and parse a request before step 1."""
        methods: dict[str, Any] = {
            method.name: grpc.stream_stream_rpc_method_handler(partial(self._answer, method))
            for method in SERVICE.methods
        }
        return grpc.method_handlers_generic_handler(SERVICE.full_name, methods)

    def _answer(
        self, method: Any, contents: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        try:
            yield from self._replies(method, contents, context)
        except grpc.RpcError:  # the store has hung up
            metrics.CALLS.labels(method.name, "broken").inc()
            context.cancel()
        except Exception as error:
            metrics.CALLS.labels(method.name, refusal_for(error)).inc()
            if isinstance(error, RefuseError):
                events.event("call_refused", method=method.name, refusal=error.refusal)
            else:
                metrics.failure("call_error", error, method=method.name)
            code, details = gate.refusal_status(error)
            context.set_code(code)
            context.set_details(details)
        else:
            metrics.CALLS.labels(method.name, "ok").inc()

    def _replies(
        self, method: Any, contents: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        peer: Any = context.auth_context()
        (pem,) = peer["x509_pem_cert"]
        certificate = certificates.load(pem.decode())
        authenticate = partial(self._registry.authenticate, certificate, by_invite=method.name == "Enrol")
        call, meter = Call(authenticate(), certificate, context.is_active), Meter()

        def parse(content: bytes | None) -> Message:
            request: Message = inbound.message(getattr(pb, method.input_type.name), content)
            meter.count("received", request)
            return request

        with self._throttle.admitting(call.partner.id), _blaming_a_revocation(authenticate):
            request = map(parse, contents) if method.client_streaming else parse(next(contents, None))
            answer = getattr(self._service, method.name)(call, request)
            try:
                for reply in answer if method.server_streaming else [answer]:
                    if method.name != "Leave":
                        authenticate()
                    sealed = gate.seal(reply, getattr(pb, method.output_type.name))
                    meter.count("sent", reply)
                    yield sealed
            finally:
                self._audit_log.record_traffic(call.partner.id, call.job, meter.traffic)


@contextmanager
def _blaming_a_revocation(authenticate: Callable[[], object]) -> Iterator[None]:
    """A revocation takes jobs and files from under a call, and is then the cause to give."""
    try:
        yield
    except Exception:
        authenticate()
        raise
