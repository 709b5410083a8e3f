"""Sending requests, again if need be. The server applies a repeated request once, so every call is safe to retry."""

import os
import random
import re
import time
from typing import Any

import httpx
import orjson

_TEMPORARY = (408, 429, 502, 503, 504)
_LONGEST_PAUSE = 10.0


class ClientError(Exception):
    """Any failure of a call."""


class RequestError(ClientError):
    """The server refused the request. The message says why."""

    def __init__(self, status: int, answer: dict[str, Any]) -> None:
        super().__init__(answer["detail"])
        self.status = status
        self.answer = answer


class UnavailableError(ClientError):
    """The server gave no answer, however often it was asked."""


def credentials(api_key: str | None) -> dict[str, str]:
    if api_key is None:
        api_key = os.environ.get("MOTECAST_API_KEY") or os.environ.get("MOTECAST_READ_KEY", "")
    if not re.fullmatch("[!-~]*", key := api_key.strip()):  # httpx would refuse it too, but quote it
        raise ClientError("the API key must be printable ASCII without spaces")
    return {"Authorization": f"Bearer {key}"} if key else {}


def _answer_of(response: httpx.Response) -> dict[str, Any]:
    if response.headers.get("content-type") == "application/json":
        answer = orjson.loads(response.content)
        if isinstance(answer, dict) and (response.is_success or "detail" in answer):
            return answer
    place = response.url.copy_with(userinfo=b"")
    raise RequestError(
        response.status_code, {"detail": f"{place} answered {response.status_code}, and not as Motecast does"}
    )


def send(
    http: httpx.Client, retries: int, method: str, path: str, body: bytes | None, query: dict[str, Any]
) -> dict[str, Any]:
    cause, pause = "", 0.0
    for attempt in range(retries + 1):
        time.sleep(min(pause, _LONGEST_PAUSE) * random.uniform(1, 1.5))
        pause = 0.2 * 2**attempt
        try:
            response = http.request(
                method, path, content=body, params=query, headers={"content-type": "application/json"}
            )
        except httpx.UnsupportedProtocol:
            raise ClientError("the server's URL must start with http:// or https://") from None
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            continue
        if response.status_code in _TEMPORARY:
            asked = response.headers.get("retry-after", "")
            cause, pause = (
                f"{response.status_code} {response.text[:200]}",
                max(pause, float(asked) if asked.isdecimal() else 0),
            )
        elif method == "DELETE" and attempt and response.status_code == 404:
            return {}  # an earlier attempt went through, and only its answer was lost
        elif response.status_code == 401 and "authorization" not in response.request.headers:
            raise RequestError(401, {"detail": "this server needs an API key; set MOTECAST_API_KEY to it"})
        elif response.is_success:
            return _answer_of(response)
        else:
            raise RequestError(response.status_code, _answer_of(response))
    raise UnavailableError(f"no answer from {http.base_url.copy_with(userinfo=b'')} ({cause}); is the server running?")
