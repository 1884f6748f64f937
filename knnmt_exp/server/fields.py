"""Reading a request's fields, from its query string and a body of JSON or a form."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from knnmt_exp.server.service import Served, Service

Model = TypeVar("Model", bound=BaseModel)
Language = Annotated[str, Field(min_length=1, max_length=35)]


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _stores(request: Request) -> list[Served]:
    return (await _service(request)).stores(request.path_params.get("store"))


TheService = Annotated[Service, Depends(_service)]
Stores = Annotated[list[Served], Depends(_stores)]


async def read(request: Request, model: type[Model], key: str) -> Model:
    """The checked fields, if the one named `key` holds the API key."""
    try:
        fields = _form(request.scope["query_string"]) | await _body(request)
    except UnicodeError:
        raise HTTPException(400, "The request is not in UTF-8.") from None
    (await _service(request)).require_key(fields.get(key))
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if fields.get(name) in (None, "", []):
            raise HTTPException(400, f"The field {name} is missing or empty.") from None
        reason = problem["msg"].partition(" ")[2]
        raise HTTPException(400, f"The field {name} {reason}.") from None


async def _body(request: Request) -> dict[str, Any]:
    kind, body = request.headers.get("content-type", "").lower(), await request.body()
    if kind.startswith("multipart/form-data"):
        async with request.form(max_files=0, max_part_size=len(body)) as form:
            return _grouped(form.multi_items())
    # curl calls JSON a form unless it is told otherwise.
    if not (body and "json" in kind) and not body.lstrip().startswith(b"{"):
        return _form(body)
    try:
        fields = from_json(body.decode("utf-8-sig"))
    except UnicodeError:
        raise
    except ValueError as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise HTTPException(400, 'The body must be a JSON object, such as {"q": "Hello", ...}.')
    return fields


def _form(encoded: bytes) -> dict[str, Any]:
    return _grouped(parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict"))


def _grouped(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that is repeated gets a list."""
    found = defaultdict(list)
    for name, value in items:
        found[name].append(value)
    return {name: each if len(each) > 1 else each[0] for name, each in found.items()}
