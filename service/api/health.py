"""The health checks."""

import signal
from types import FrameType

from fastapi import APIRouter, FastAPI, Request, Response

from motecast.service.api.exchange import engine_of, json_response
from motecast.service.errors import UnavailableError

router = APIRouter(tags=["operations"])

_NO_KEY: dict[str, object] = {"security": []}


def watch_for_shutdown(app: FastAPI) -> None:
    """uvicorn tells the application nothing until it has drained, so listen in on its signals."""
    app.state.is_draining = False
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def note(number: int, frame: FrameType | None) -> None:
        app.state.is_draining = True
        if callable(handler := handlers[signal.Signals(number)]):
            handler(number, frame)

    for number in handlers:
        signal.signal(number, note)


@router.get("/healthz", openapi_extra=_NO_KEY)
async def alive() -> Response:
    """The process is up."""
    return json_response({"status": "ok"})


@router.get("/readyz", openapi_extra=_NO_KEY)
async def ready(request: Request) -> Response:
    """The model is warm, Redis takes writes, and the server is not stopping."""
    if request.app.state.is_draining:
        raise UnavailableError("the server is stopping")
    await engine_of(request).ping()
    return json_response({"status": "ready"})
