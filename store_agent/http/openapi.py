"""The OpenAPI document, made from the classes that check requests and form replies."""

from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from store_agent.http.parameters import Operation
from store_agent.http.replies import REFUSALS, Forgotten, Health, Problem
from store_agent.http.routes import CUSTOMER_LISTS, EXPORTS, FORGET, QUESTIONS


def document(*, needs_token: bool) -> dict[str, Any]:
    """The OpenAPI 3.1 document of the server."""
    questions = QUESTIONS | CUSTOMER_LISTS
    asked = questions | EXPORTS
    answers = {path: question.result for path, question in questions.items()}
    bodies = [operation.body for operation in (*asked.values(), FORGET)]
    kinds: list[Any] = [*bodies, *answers.values(), Health, Forgotten, Problem]
    _, schemas = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in kinds],
        ref_template="#/components/schemas/{model}",
    )
    results = {path: _json(kind) for path, kind in answers.items()}
    results |= {path: {"application/octet-stream": {}} for path in EXPORTS}
    paths = {
        path: {"get": _get(operation, results[path]), "post": _post(operation.body, results[path])}
        for path, operation in asked.items()
    }
    paths["/v1/forget"] = {"post": _post(FORGET.body, _json(Forgotten))}
    health = _operation("health", "Whether the server is up.", _json(Health))
    health["responses"]["503"] = {"description": "No item is available.", "content": _json(Health)}
    paths["/health"] = {"get": health | {"security": []}}
    paths["/metrics"] = {"get": _operation("metrics", "Prometheus metrics.", {"text/plain": {}})}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Sidelight store agent", "version": version("sidelight")},
        "paths": paths,
        "security": [{"token": []}] if needs_token else [],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _get(operation: Operation, result: dict[str, Any]) -> dict[str, Any]:
    kind = operation.body
    required = kind.model_json_schema().get("required", ())
    listed = [
        {"name": name, "in": "query", "required": name in required, "schema": schema}
        for name, schema in operation.query.items()
    ]
    return _operation(f"get{kind.__name__}", kind.__doc__, result) | {"parameters": listed}


def _post(kind: type, result: dict[str, Any]) -> dict[str, Any]:
    body = {"required": True, "content": _json(kind)}
    return _operation(f"post{kind.__name__}", kind.__doc__, result) | {"requestBody": body}


def _operation(name: str, summary: str | None, result: dict[str, Any]) -> dict[str, Any]:
    refusals = {
        str(status): {"description": why, "content": _json(Problem)} for status, why in REFUSALS.items()
    }
    responses = {"200": {"description": "Done.", "content": result}} | refusals
    return {"operationId": name, "summary": summary, "responses": responses}


def _json(kind: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}
