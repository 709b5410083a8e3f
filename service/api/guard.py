"""The door: each request is let in or refused here, and its body is read, before any route sees it."""

import asyncio
import logging

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from motecast.service.api.access import HEALTH_CHECKS, Headers, Keyed, Keyless
from motecast.service.api.exchange import json_response
from motecast.service.errors import MotecastError, SlowUploadError, TooLargeError, UnavailableError, UnsupportedError
from motecast.service.limits import (
    LARGE_BODY_BYTES,
    MAX_BODY_BYTES,
    MAX_BYTES_IN_FLIGHT,
    MAX_STALL_SECONDS,
    MIN_UPLOAD_RATE,
)

log = logging.getLogger(__name__)

_UNREMARKABLE = (400, 404, 409, 422)


def _about(scope: Scope) -> dict[str, object]:
    return {"method": scope["method"], "path": scope["path"], "client": (scope.get("client") or [None])[0]}


def refusal(scope: Scope, error: MotecastError) -> Response:
    if error.status not in _UNREMARKABLE:
        log.warning("Refused a request: %s", error, extra={"status": error.status, **_about(scope)})
    return json_response({"detail": str(error)}, error.status, dict(error.headers))


def _busy(cause: str) -> UnavailableError:
    return UnavailableError(f"the server is busy with {cause}; it is safe to send the request again")


async def _received_by(due: float, receive: Receive) -> Message:
    async with asyncio.timeout_at(due):
        return await receive()


class Guard:
    """Leaves the body in `scope["body"]`, and the path undecoded, so that %2F in an id is not a separator."""

    def __init__(
        self, app: ASGIApp, access: Keyed | Keyless, max_requests: int, stall_seconds: float = MAX_STALL_SECONDS
    ) -> None:
        self._app, self._access = app, access
        self._max_requests, self._stall_seconds = max_requests, stall_seconds
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path = scope["path"] = scope["raw_path"].decode("latin-1")
        method, headers, slots = scope["method"], dict(scope["headers"]), int(path not in HEALTH_CHECKS)
        body: list[bytes] = []
        self._requests += slots
        try:
            self._access.check(method, path, headers)
            if slots and self._requests > self._max_requests:
                raise _busy(f"{self._max_requests:,} requests")
            if slots and method in ("POST", "PUT"):
                await self._read(scope, headers, receive, body)
                scope["body"] = body[0]
            return await self._app(scope, receive, send)
        except MotecastError as error:
            answer = refusal(scope, error)
        except ClientDisconnect:
            answer = Response(status_code=400)
        except asyncio.CancelledError:  # draining has run out of time
            answer = refusal(scope, UnavailableError("the server is stopping; it is safe to send the request again"))
        except Exception:
            log.exception("A request failed", extra={"status": 500, **_about(scope)})
            answer = json_response({"detail": "this is a fault in Motecast; the server's log has the cause"}, 500)
        finally:
            self._requests -= slots
            self._bytes -= sum(map(len, body))
        return await answer(scope, receive, send)

    def _check_room(self, size: int, held: int) -> None:
        """Small bodies are bounded by the number of requests, so that imports never crowd out live updates."""
        if size > MAX_BODY_BYTES:
            raise TooLargeError(f"the body is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB; send it in parts")
        if size > LARGE_BODY_BYTES and self._bytes - held + size > MAX_BYTES_IN_FLIGHT:
            raise _busy("other large requests")

    async def _read(self, scope: Scope, headers: Headers, receive: Receive, body: list[bytes]) -> None:
        """Leaves one item in `body`. Only bytes that have come are counted, so a promise of more holds no room."""
        if headers.get(b"content-encoding", b"identity").lower() != b"identity" and scope["path"] != "/api/v1/write":
            raise UnsupportedError("a compressed body is not accepted; send it as it is, without Content-Encoding")
        self._check_room(int(headers.get(b"content-length", 0)), 0)
        clock, size = asyncio.get_running_loop().time, 0
        due = clock() + self._stall_seconds
        while True:
            try:
                message = await (receive() if "has_arrived" in scope else _received_by(due, receive))
            except TimeoutError:
                raise SlowUploadError(
                    f"the body stopped for {self._stall_seconds:g} s, or came at under {MIN_UPLOAD_RATE // 1024} KiB "
                    "a second; send it again, in smaller parts"
                ) from None
            if message["type"] != "http.request":
                raise ClientDisconnect
            chunk = message.get("body", b"")
            self._check_room(size + len(chunk), size)
            body.append(chunk)
            size += len(chunk)
            self._bytes += len(chunk)
            if not message.get("more_body"):
                body[:] = [b"".join(body)]
                return
            due = min(due + len(chunk) / MIN_UPLOAD_RATE, clock() + self._stall_seconds)
