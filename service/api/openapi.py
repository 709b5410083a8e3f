"""What /docs says of each call. Routes read their own input, so it is described here."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

Schema = dict[str, Any]

_STAMP: Schema = {"type": ["string", "number"], "description": "ISO 8601, or epoch seconds or milliseconds."}
_NUMBER: Schema = {"type": ["number", "null"]}
_Y: Schema = {"anyOf": [_NUMBER, {"type": "object", "additionalProperties": _NUMBER}]}
_X: Schema = {"type": "object", "additionalProperties": {"type": ["number", "boolean", "string", "null"]}}
_EVENT: Schema = {"type": ["string", "integer", "null"], "description": "Tells apart events that share a stamp."}


def _list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _object(properties: Schema, *required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


OBSERVATION_ROWS = _object(
    {"observations": _list_of(_object({"t": _STAMP, "y": _Y, "x": _X, "event_id": _EVENT}, "t", "y"))},
    "observations",
) | {
    "examples": [{"observations": [{"t": "2026-03-01T10:00:00Z", "y": 12.5}, {"t": "2026-03-01T11:00:00Z", "y": 13.1}]}]
}

OBSERVATION_COLUMNS = _object(
    {
        name: _list_of(items)
        for name, items in {
            "id": {"type": "string"},
            "t": _STAMP,
            "y": _Y,
            "x": _X,
            "event_id": _EVENT,
        }.items()
    }
    | {"settings": {"type": "object", "description": "Applied to each of the series first, as by a PUT."}}
    | {"defaults": {"type": "object", "description": "Settings for those of the series that are new."}},
    *("id", "t", "y"),
) | {"examples": [{"id": ["a", "b"], "t": [1767225600, 1767225600], "y": [12.5, 3]}]}


class Documented(FastAPI):
    """Declares the bearer token, which is checked before any route, and so is in no route's signature."""

    def openapi(self) -> Schema:
        bearer = {"type": "http", "scheme": "bearer", "description": "MOTECAST_API_KEY or MOTECAST_READ_KEY, if set."}
        schema = super().openapi()
        schema.setdefault("components", {})["securitySchemes"] = {"key": bearer}
        return schema | {"security": [{"key": []}]}


def described(
    *,
    series: bool = True,
    query: type[BaseModel] | None = None,
    body: type[BaseModel] | Schema | None = None,
    csv: bool = False,
) -> Schema:
    """A route's `openapi_extra`."""
    parameters = [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}] if series else []
    for name, schema in (query.model_json_schema()["properties"] if query else {}).items():
        parameters.append({"name": name, "in": "query", "schema": schema, "explode": False})
    error = _object({"detail": {"type": "string", "description": "The cause, and the way out."}}, "detail")
    explained = {"content": {"application/json": {"schema": error}}}
    extra: Schema = {
        "parameters": parameters,
        "responses": {
            "4XX": {"description": "Nothing was changed."} | explained,
            "503": {"description": "Send the request again after Retry-After."} | explained,
        },
    }
    if body:
        content = {"application/json": {"schema": body if isinstance(body, dict) else body.model_json_schema()}}
        extra["requestBody"] = {"content": content | ({"text/csv": {"schema": {"type": "string"}}} if csv else {})}
    return extra
