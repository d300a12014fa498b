"""Who may ask, and how often."""

import hmac
import re
from functools import lru_cache

from starlette.exceptions import HTTPException
from starlette.requests import Request

from shared.errors import InputError
from shared.token_bucket import TokenBucket
from shared.wire.address import is_loopback
from store_agent.http.options import MIN_TOKEN_LENGTH

_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::[0-9]*)?")
_PROXY_HEADER = re.compile(rb"via|cdn-loop|x-envoy-.*|.*forwarded.*|.*-(?:real|client|connecting)-ip")


class Guard:
    """With a token, every caller must give it. Without one, every caller must be on this machine."""

    def __init__(self, token: str | None, rate_limit: int) -> None:
        if token is not None and not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
            raise InputError(
                f"A token needs {MIN_TOKEN_LENGTH} or more ASCII characters, and no spaces. "
                "Make one with `openssl rand -hex 32`."
            )
        if rate_limit < 0:
            raise InputError("The rate limit must be 0 or more.")
        self._token = token and token.encode()
        self._rate_limit = rate_limit
        self._bucket = TokenBucket(rate_limit, burst=rate_limit)

    def admit(self, request: Request, *, privileged: bool = False) -> None:
        """Raise the refusal, if any. A `privileged` route lists or erases customers, and needs a token."""
        if self._token:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token):
                message = "Send the server's token in the header `Authorization: Bearer TOKEN`."
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        elif not _names_loopback(request.headers.get("host", "")):
            # A web page can point its own name at 127.0.0.1 (DNS rebinding), but cannot change Host.
            raise HTTPException(
                403, "Without a token, the Host header must be localhost or a loopback address."
            )
        elif _came_through_proxy(request):
            raise HTTPException(
                403,
                "This request has a proxy's header or uses HTTP/1.0, so it may come from another machine. "
                "To serve through a proxy, start the server with a token.",
            )
        elif privileged:
            raise HTTPException(403, "This operation is off until the server is started with a token.")
        if self._rate_limit and self._bucket.take():
            message = f"The server takes at most {self._rate_limit:,} requests a second."
            raise HTTPException(429, message, {"Retry-After": "1"})


def _came_through_proxy(request: Request) -> bool:
    # A bare `proxy_pass` in nginx adds no header and names loopback as the host, but speaks HTTP/1.0.
    return request.scope["http_version"] == "1.0" or any(
        _PROXY_HEADER.fullmatch(name) for name, _ in request.scope["headers"]
    )


@lru_cache(maxsize=16)
def _names_loopback(header: str) -> bool:
    host = _HOST.fullmatch(header.lower())
    return host is not None and is_loopback(host[1] or host[2] or "")
