"""Serve msgspec structs as JSON, and describe them in the OpenAPI document."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec
from fastapi import FastAPI, HTTPException, Response

from spanlane.normalize.values import Spelt
from spanlane.runs.model import Instant

T = TypeVar("T")

_REF = "#/components/schemas/{name}"
_described: list[type] = []


def _plain(value: Instant | Spelt) -> object:
    return value.json if isinstance(value, Spelt) else value.moment()


encode = msgspec.json.Encoder(enc_hook=_plain).encode


def reply(value: object, status: int = 200) -> Response:
    return Response(encode(value), status, {"X-Content-Type-Options": "nosniff"}, "application/json")


def returns(kind: type, status: int = 200) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    _described.append(kind)
    return {status: {"content": {"application/json": {"schema": {"$ref": _REF.format(name=kind.__name__)}}}}}


def add_schemas(app: FastAPI, more_paths: dict[str, Any]) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["paths"] |= more_paths
        time = {"type": "string", "format": "date-time"}
        _, schemas = msgspec.json.schema_components(_described, ref_template=_REF, schema_hook=lambda _: time)
        schemas["HTTPValidationError"] = {"type": "object", "properties": {"detail": {"type": "string"}}}
        components = document.setdefault("components", {})
        components.setdefault("schemas", {}).update(schemas)
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def bad_cursor() -> HTTPException:
    return HTTPException(422, "cursor: pass the `next` of the previous page, unchanged")


def page(items: Sequence[T], name: Callable[[T], str], cursor: str | None, limit: int) -> tuple[list[T], str | None]:
    """The items after the one that the cursor names, even if a late span has moved it."""
    first = 0
    if cursor:
        position, _, last = cursor.partition(".")
        if not (position.isascii() and position.isdigit() and len(position) < 10):
            raise bad_cursor()
        first = int(position)
        if not (0 < first <= len(items) and name(items[first - 1]) == last):
            first = next((n for n, item in enumerate(items, 1) if name(item) == last), first)
    end = first + limit
    return list(items[first:end]), f"{end}.{name(items[end - 1])}" if end < len(items) else None
