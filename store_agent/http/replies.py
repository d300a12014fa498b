"""The replies that only HTTP has, and how any reply becomes JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic_core import to_json
from starlette.responses import Response

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


@dataclass
class Problem:
    """Why a request was refused."""

    error: str


@dataclass
class Health:
    """`stale` means that the model file now cannot be used, and the previous model still serves."""

    status: Literal["ok", "stale"]


@dataclass
class Forgotten:
    """`erased` counts the given customers who were in the model. All of them stay out of later uploads."""

    erased: int


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content), status, {**HEADERS, **(headers or {})}, "application/json")
