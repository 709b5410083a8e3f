"""The routes that serve the dashboard's files."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from motecast.service.api.exchange import json_response

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).with_name("static"))
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or a browser would mix the modules of two releases
}


@router.get("/")
async def home(request: Request) -> Response:
    return await static_file("index.html", request)


@router.get("/dashboard/server.json")
async def about_server(request: Request) -> Response:
    return json_response({"demo": request.app.state.config.demo})


@router.get("/dashboard/{name:path}")
async def static_file(name: str, request: Request) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response
