"""Checks a request's query or JSON body against the signature of a Python function."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Annotated, Any
from urllib.parse import parse_qsl

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from store_agent.http.options import (
    MAX_BODY_BYTES,
    MAX_FILTER_IDS,
    MAX_ID_LENGTH,
    MAX_ITEMS,
    MAX_OFFSET,
    MAX_REQUEST_SECONDS,
)
from store_agent.recommending.options import MAX_BOOST_FACTOR

# To JSON Schema, 10.0 is an integer.
_WHOLE = BeforeValidator(
    lambda value: int(value) if isinstance(value, float) and value.is_integer() else value
)

Id = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
Ids = Annotated[tuple[Id, ...], Field(max_length=MAX_ITEMS, fail_fast=True)]
ManyIds = Annotated[tuple[Id, ...], Field(max_length=MAX_FILTER_IDS, fail_fast=True)]
Share = Annotated[float, Field(ge=0, le=1)]


def offset(most: int) -> Any:
    """The type of an `offset` up to `most`."""
    return Annotated[int, Field(ge=0, le=most, description="The `next_offset` of the page before."), _WHOLE]


def count(most: int) -> Any:
    """The type of an `n` from 1 to `most`."""
    return Annotated[int, Field(ge=1, le=most, description="How long a list is."), _WHOLE]


_TYPES: dict[str, Any] = {
    "customer": Annotated[Id | None, Field(None, description="The store's own ID, in any spelling.")],
    "item": Id,
    "n": count(MAX_ITEMS),
    "offset": offset(MAX_OFFSET),
    "basket": Annotated[Ids, Field(description="Items chosen since training.")],
    "referrer": Annotated[Id | None, Field(description="The URL, host or campaign of a visitor.")],
    "allow": ManyIds | None,
    "deny": ManyIds,
    "categories": Ids | None,
    "deny_categories": Ids,
    **dict.fromkeys(("min_price", "max_price"), Annotated[float, Field(ge=0, allow_inf_nan=False)] | None),
    "pin": Ids,
    "boost": ManyIds,
    "boost_factor": Annotated[int, Field(ge=1, le=MAX_BOOST_FACTOR), _WHOLE],
    "items": Ids,
    "results": Annotated[Ids, Field(description="In the engine's order.")],
    "session": Annotated[Ids, Field(description="Items seen in this visit.")],
    "clicked": Annotated[Ids, Field(description="Results that were clicked.")],
    "rejected": Annotated[Ids, Field(description="Results that were rejected.")],
    "chosen": Annotated[Ids, Field(description="Items picked in earlier searches.")],
    "half_life_days": Annotated[float, Field(ge=0)],
    **dict.fromkeys(("personal", "recency", "promote", "diversity"), Share),
}
"""The limits of a parameter, on whichever route it appears."""
_FROM_THE_SERVER = {"model", "folder", "live"}


class Operation:
    """A function that callers reach over HTTP.

    A parameter whose default is a dataclass of options, such as `Filters`, is spread into its fields.
    `types` gives this operation's own limits, by parameter.
    """

    def __init__(self, name: str, function: Callable[..., Any], **types: Any) -> None:
        self.function = function
        self.result = inspect.signature(function).return_annotation
        self.to_json = TypeAdapter(self.result).serializer.to_json
        self._groups: dict[str, Any] = {}
        self._required: set[str] = set()
        types = _TYPES | types
        declared: dict[str, Any] = {}
        for key, parameter in inspect.signature(function).parameters.items():
            if is_dataclass(parameter.default):
                self._groups[key] = type(parameter.default)
                for field in fields(parameter.default):
                    about = Field(
                        field.default, alias=field.metadata["name"], description=field.metadata["help"]
                    )
                    declared[field.name] = types.get(field.name, field.type), about
            elif key not in _FROM_THE_SERVER:
                kind = types.get(key, parameter.annotation)
                declared[key] = kind, parameter.default
                if parameter.default is parameter.empty:
                    declared[key] = kind
                    self._required.add(key)
        summary = (function.__doc__ or "").partition("\n")[0]
        # A misspelt filter must not pass in silence.
        self.body = create_model(name, __doc__=summary, __config__=ConfigDict(extra="forbid"), **declared)
        properties = self.body.model_json_schema()["properties"]
        self.query = {key: _without_null(schema) for key, schema in properties.items()}

    async def read(self, request: Request) -> dict[str, Any]:
        """The function's keyword arguments, as the request gives them."""
        try:
            if request.method == "POST":
                checked = self.body.model_validate_json(await _body(request), strict=True)
            else:
                checked = self.body.model_validate(self._parse(request.scope["query_string"]))
        except ValidationError as invalid:
            first = invalid.errors(include_input=False, include_url=False)[0]
            place = ".".join(map(str, first["loc"]))[:80] or "The body"
            raise HTTPException(400, f"{place}: {first['msg']}.") from None
        values = {name: getattr(checked, name) for name in checked.model_fields_set | self._required}
        for key, group in self._groups.items():
            if given := group.__dataclass_fields__.keys() & values:
                values[key] = group(**{name: values.pop(name) for name in given})
        return values

    def _parse(self, query: bytes) -> dict[str, Any]:
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise HTTPException(400, "The query is not UTF-8.") from None
        values: dict[str, Any] = {}
        for name, value in pairs:
            if name not in self.query:
                known = ", ".join(self.query)
                raise HTTPException(400, f"{name[:80]}: No such parameter. There are: {known}.")
            if self.query[name]["type"] == "array":
                values.setdefault(name, []).append(value)
            elif name in values:
                raise HTTPException(400, f"{name}: Give it only once.")
            else:
                values[name] = value
        return values


def _without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A field's JSON Schema as a query parameter, which cannot be null."""
    stated = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    return {**schema.get("anyOf", [{}])[0], **stated}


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
    except TimeoutError, ClientDisconnect:
        message = f"A body must arrive whole within {MAX_REQUEST_SECONDS} seconds."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return body
