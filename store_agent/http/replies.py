"""The replies that only HTTP has, and how any reply becomes JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic_core import to_json
from starlette.responses import Response

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
REFUSALS = {
    400: "The request does not fit its schema.",
    401: "The token is missing or wrong.",
    403: "The server was not started so as to allow this.",
    404: "The model does not have the item.",
    408: "The body came too slowly.",
    409: "The state or the model file cannot be changed now.",
    413: "The body is too large.",
    415: "The body is not JSON.",
    422: "A value cannot be used with this model.",
    429: "Too many requests, or another export is running.",
    431: "The URL and headers are too large.",
    500: "The server failed.",
}


@dataclass
class Problem:
    """Why a request was refused."""

    error: str


@dataclass
class Health:
    """`stale` means that the model file now cannot be used, and the previous model still serves.

    `empty` means that the model has no available item, so that every list is empty.
    """

    status: Literal["ok", "stale", "empty"]


@dataclass
class Forgotten:
    """`erased` counts the given customers who were in the model. All of them stay out of later uploads."""

    erased: int


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """A JSON reply that no cache keeps. Bytes are taken to be JSON already."""
    body = content if isinstance(content, bytes) else to_json(content)
    return Response(body, status, {**HEADERS, **(headers or {})}, "application/json")
