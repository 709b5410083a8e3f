"""Taking requests in and sending answers out."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar
from urllib.parse import unquote

import orjson
import pydantic_core
from fastapi import Request, Response
from pydantic import BaseModel

from motecast.service.api.schemas import validated
from motecast.service.engine.engine import Engine
from motecast.service.errors import InvalidError, MalformedError, TooLargeError
from motecast.service.limits import MAX_BODY_BYTES
from motecast.service.series.delivery import checked_id
from motecast.service.tables.writer import write_csv

Model = TypeVar("Model", bound=BaseModel)

LARGE_BODY_BYTES = 64 * 1024  # reading more than this would hold up other requests


def engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


def series_id_of(request: Request) -> str:
    """Routes are matched before decoding, so that an id may hold an escaped slash."""
    try:
        return checked_id(unquote(request.path_params["id"], errors="strict"))
    except UnicodeDecodeError:
        raise InvalidError("the id is not UTF-8; percent-encode its UTF-8 bytes") from None


async def read_body(request: Request) -> bytes:
    chunks, size = [], 0
    is_too_large = int(request.headers.get("content-length") or 0) > MAX_BODY_BYTES
    if not is_too_large:
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            if is_too_large := size > MAX_BODY_BYTES:
                break
    if is_too_large:
        raise TooLargeError(f"the body is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB; send it in parts")
    return b"".join(chunks)


def parse_json(body: bytes) -> Any:
    """NaN is let through, since Python and pandas write it for a missing value."""
    try:
        return pydantic_core.from_json(body, allow_inf_nan=True)
    except ValueError as error:
        raise MalformedError(f"the body is not JSON: {error}. To post CSV, set Content-Type: text/csv") from None


def from_query(model: type[Model], request: Request) -> Model:
    """A repeated parameter is the same as a list with commas."""
    query = request.query_params
    return validated(model, {name: ",".join(query.getlist(name)) for name in query})


async def from_body(model: type[Model], request: Request) -> Model:
    return validated(model, parse_json(await read_body(request) or b"{}"))


def json_response(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), status, headers, "application/json")


def wants_csv(request: Request, chosen_format: str | None) -> bool:
    return chosen_format == "csv" if chosen_format else request.headers.get("accept", "").startswith("text/csv")


def csv_response(lines: Iterable[Sequence[object]]) -> Response:
    text = io.StringIO()
    write_csv(lines, text)
    return Response(text.getvalue(), media_type="text/csv")
