"""Errors that reach users. Each message names the cause and the way out."""

from collections.abc import Mapping, Sequence
from typing import Any


class MotecastError(Exception):
    status = 500
    headers: tuple[tuple[str, str], ...] = ()


class MalformedError(MotecastError):
    """The request cannot be read at all."""

    status = 400


class UnauthorizedError(MotecastError):
    status = 401
    headers = (("WWW-Authenticate", "Bearer"),)


class ForbiddenError(MotecastError):
    status = 403


class UnknownSeriesError(MotecastError):
    status = 404

    def __init__(self, series_id: str) -> None:
        super().__init__(f"there is no series {series_id!r}; post observations to create it")


class SlowUploadError(MotecastError):
    status = 408
    headers = (("Connection", "close"),)


class NotReadyError(MotecastError):
    """The request is fine, but the series cannot answer it as it stands."""

    status = 409


class TooLargeError(MotecastError):
    status = 413


class UnsupportedError(MotecastError):
    status = 415


class InvalidError(MotecastError, ValueError):
    """A value is wrong. As a ValueError it is also understood by pydantic's validators."""

    status = 422

    @classmethod
    def of(cls, problems: Sequence[Mapping[str, Any]]) -> "InvalidError":
        """One message for the problems that pydantic found."""
        places = (".".join(str(part) for part in problem["loc"]) for problem in problems)
        causes = (problem["msg"].removeprefix("Value error, ") for problem in problems[:5])
        return cls("; ".join(f"{at}: {cause}" if at else cause for at, cause in zip(places, causes, strict=False)))


class UnavailableError(MotecastError):
    """Nothing is wrong with the request; sending it again later is safe."""

    status = 503
    headers = (("Retry-After", "1"),)


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
