"""From a request's query or JSON body to a checked question."""

import asyncio
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from store_agent.http.options import MAX_BODY_BYTES, MAX_REQUEST_SECONDS
from store_agent.http.questions import Asked

Kind = TypeVar("Kind", bound=Asked)


async def read(request: Request, kind: type[Kind]) -> Kind:
    try:
        if request.method != "POST":
            return kind.model_validate(_query(request.scope["query_string"], kind))
        return kind.model_validate_json(await _body(request), strict=True)
    except ValidationError as invalid:
        first = invalid.errors(include_input=False, include_url=False)[0]
        place = ".".join(map(str, first["loc"]))[:80] or "The body"
        raise HTTPException(400, f"{place}: {first['msg']}.") from None


@cache
def parameters(kind: type[Asked]) -> dict[str, dict[str, Any]]:
    """The JSON Schema of each field as a query parameter, which cannot be null."""
    schemas = {}
    for name, schema in kind.model_json_schema()["properties"].items():
        stated = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
        schemas[name] = schema.get("anyOf", [{}])[0] | stated
    return schemas


def _query(query: bytes, kind: type[Asked]) -> dict[str, Any]:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise HTTPException(400, "The query is not UTF-8.") from None
    known, values = parameters(kind), dict[str, Any]()
    for name, value in pairs:
        if name not in known:
            raise HTTPException(400, f"{name[:80]}: No such parameter. There are: {', '.join(known)}.")
        if known[name]["type"] == "array":
            values.setdefault(name, []).append(value)
        elif name in values:
            raise HTTPException(400, f"{name}: Give it only once.")
        else:
            values[name] = value
    return values


async def _body(request: Request) -> bytearray:
    if request.scope["query_string"]:
        raise HTTPException(400, "A POST takes all of its parameters in the body, and none in the query.")
    # A page on another site can send any other type without the browser asking first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send the body with Content-Type: application/json.")
    too_large = HTTPException(413, f"A body may have at most {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(MAX_REQUEST_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        message = f"A body must arrive whole within {MAX_REQUEST_SECONDS} seconds."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return body
