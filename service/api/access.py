"""Who may call what: the holder of a key or, where there is none, a program or page on this machine."""

import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache
from hmac import compare_digest

from motecast.service.errors import ForbiddenError, UnauthorizedError
from motecast.service.keys import Keys

Headers = Mapping[bytes, bytes]

HEALTH_CHECKS = frozenset(("/healthz", "/readyz"))
_READING_POSTS = re.compile(r"/v1/forecasts|/v1/series/[^/]+/(?:forecast|breach)")
_HOST = re.compile(r"\[(.+)\](?::\d*)?|([^:]*)(?::\d*)?")


def is_public(path: str) -> bool:
    is_static = path == "/" or (path.startswith("/dashboard/") and path != "/dashboard/server.json")
    return is_static or path in HEALTH_CHECKS


def _is_reading(method: str, path: str) -> bool:
    """Any call that is not known to be a read counts as a write."""
    return method in ("GET", "HEAD") or (method == "POST" and _READING_POSTS.fullmatch(path) is not None)


class Keyed:
    """A browser never adds a bearer token by itself, so here a page's origin does not matter."""

    def __init__(self, write_key: str, read_key: str = "") -> None:
        self._write_key, self._read_key = write_key.encode(), read_key.encode()

    def check(self, method: str, path: str, headers: Headers) -> None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        if compare_digest(key, self._write_key) or (method in ("GET", "HEAD") and is_public(path)):
            return
        if not key:
            raise UnauthorizedError("this server needs an API key; send it as Authorization: Bearer KEY")
        if not compare_digest(key, self._read_key):
            raise UnauthorizedError("the API key is wrong; send this server's MOTECAST_API_KEY or MOTECAST_READ_KEY")
        if not _is_reading(method, path):
            raise ForbiddenError("this key may only read; a change needs the server's MOTECAST_API_KEY")


@lru_cache(maxsize=64)
def _is_beyond_dns(host: bytes, own_name: str) -> bool:
    """Whether no stranger's name server can point this name at us, which would make their page our own origin."""
    match = _HOST.fullmatch(host.decode("latin-1").lower())
    if not match:
        return False
    name = (match[1] or match[2]).removesuffix(".")
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return name in ("localhost", own_name) or name.endswith(".localhost")


class Keyless:
    """The server is on loopback, where the only strangers are the pages that a browser has open."""

    def __init__(self, own_name: str) -> None:
        self._own_name = own_name.lower()

    def check(self, method: str, path: str, headers: Headers) -> None:
        host = headers.get(b"host", b"localhost")  # every browser sends one
        if not _is_beyond_dns(host, self._own_name):
            raise ForbiddenError(
                "without a key this server answers only to localhost or its IP address; "
                "to reach it by another name, set MOTECAST_API_KEY"
            )
        if site := headers.get(b"sec-fetch-site"):
            is_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            is_own = site in (b"same-origin", b"none") or is_link
        else:
            origin = headers.get(b"origin")
            is_own = origin is None or origin.partition(b"://")[2] == host
        if not is_own:
            raise ForbiddenError("a web page on another origin may not call this server; call it from a program")


def access_for(keys: Keys, host: str) -> Keyed | Keyless:
    return Keyed(*keys.texts()) if keys.api_key else Keyless(host)
