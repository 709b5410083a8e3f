"""Taking requests in and sending answers out."""

import asyncio
import io
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import unquote

import orjson
from fastapi import Request, Response
from pydantic import BaseModel
from starlette.datastructures import QueryParams

from motecast.service.api.bodies import parse_json
from motecast.service.api.schemas import validated
from motecast.service.engine.engine import Engine
from motecast.service.engine.running import compute
from motecast.service.errors import InvalidError
from motecast.service.limits import LARGE_BODY_BYTES
from motecast.service.series.delivery import checked_id
from motecast.service.tables.writer import write_csv

Model = TypeVar("Model", bound=BaseModel)
Parsed = TypeVar("Parsed")

# Parsing takes many times a body's size in memory, and Python would not run two at once anyway.
_ONE_LARGE_BODY = asyncio.Lock()


def engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


def series_id_of(request: Request) -> str:
    """Routes are matched before decoding, so that an id may hold an escaped slash."""
    try:
        return checked_id(unquote(request.path_params["id"], errors="strict"))
    except UnicodeDecodeError:
        raise InvalidError("the id is not UTF-8; percent-encode its UTF-8 bytes") from None


async def parsed_body(request: Request, parse: Callable[[bytes], Parsed], *, is_long: bool = False) -> Parsed:
    """`is_long` says that even a small body takes long to parse."""
    body = request.scope["body"]
    if len(body) <= LARGE_BODY_BYTES:
        return await compute(lambda: parse(body), is_long=is_long)
    async with _ONE_LARGE_BODY:
        return await compute(lambda: parse(body), is_long=True)


def from_query(model: type[Model], request: Request) -> Model:
    """A repeated parameter is the same as a list with commas. Requests share the result, so it must not be changed."""
    return cast(Model, _options_in(model, request.scope["query_string"]))


@lru_cache(maxsize=64)
def _options_in(model: type[BaseModel], query_string: bytes) -> BaseModel:
    query = QueryParams(query_string)
    return validated(model, {name: ",".join(query.getlist(name)) for name in query})


async def from_body(model: type[Model], request: Request) -> Model:
    return await parsed_body(request, lambda body: validated(model, parse_json(body or b"{}")))


def json_response(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), status, headers, "application/json")


def wants_csv(request: Request, chosen_format: str | None) -> bool:
    return chosen_format == "csv" if chosen_format else request.headers.get("accept", "").startswith("text/csv")


def csv_response(lines: Iterable[Sequence[object]]) -> Response:
    text = io.StringIO()
    write_csv(lines, text)
    return Response(text.getvalue(), media_type="text/csv")
