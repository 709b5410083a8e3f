"""The server's log: one line an event on standard error, without secrets, and with repeats held back."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from motecast.service.config import ServerConfig
from motecast.service.keys import Keys

BURST = 5  # warnings or errors of one kind in a window
WINDOW_SECONDS = 10

_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_URL_PASSWORD = re.compile(r"://[^:@/]*:(.+)@|[?&](?:ssl_)?password=([^&]+)")


def secrets_of(config: ServerConfig, keys: Keys) -> list[str]:
    passwords = [text for found in _URL_PASSWORD.findall(config.redis_url or "") for text in found if text]
    return [*keys.texts(), *passwords, *map(unquote, passwords)]


def _printable(text: str) -> str:
    """So that a user's text can neither start a line nor command a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class _Lines(logging.Formatter):
    def __init__(self, secrets: Iterable[str], *, is_json: bool) -> None:
        super().__init__()
        self._secrets, self._is_json = sorted(secrets, key=len, reverse=True), is_json

    def _safe(self, value: object) -> object:
        if value is None or isinstance(value, int) or (isinstance(value, float) and value - value == 0):
            return value
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = self._safe(record.getMessage().strip())
        extra = {name: self._safe(value) for name, value in vars(record).items() if name not in _NOT_EXTRA}
        trace = str(self._safe(self.formatException(record.exc_info))) if record.exc_info else ""
        if self._is_json:
            head = {"time": time, "level": record.levelname.lower(), "logger": record.name, "pid": record.process}
            line: dict[str, Any] = head | {"message": message}
            return json.dumps(line | extra | line | ({"exception": trace} if trace else {}))
        fields = "".join(f" {name}={value}" for name, value in extra.items())
        lines = [f"{time} {record.levelname:<7} {message}{fields}", *(f"  {each}" for each in trace.splitlines())]
        return "\n".join(map(_printable, lines))


@dataclass
class _Window:
    ends: float = 0
    seen: int = 0


class _Repeats(logging.Filter):
    """Lets a burst of each kind of warning through. The first of the next window says how many were `suppressed`."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[object, ...], _Window] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        window = self._windows.setdefault((record.pathname, record.lineno, getattr(record, "status", 0)), _Window())
        if record.created >= window.ends:
            if window.seen > BURST:
                record.suppressed = window.seen - BURST
            window.ends, window.seen = record.created + WINDOW_SECONDS, 0
        window.seen += 1
        return window.seen <= BURST


def log_handler(config: ServerConfig, keys: Keys) -> logging.Handler:
    is_json = config.log_format == "json" or (config.log_format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(secrets_of(config, keys), is_json=is_json))
    handler.addFilter(_Repeats())
    return handler


def start_logging(config: ServerConfig, keys: Keys) -> None:
    """Once in each process. Other libraries are heard from warnings up."""
    logging.basicConfig(handlers=[log_handler(config, keys)], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in ("motecast", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)
