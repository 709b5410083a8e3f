"""What a Redis must be like before Motecast trusts it with data."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from redis import AuthenticationError, Redis, RedisCluster, RedisError
from redis.exceptions import RedisClusterException

from motecast.service.errors import MotecastError

REDIS_FAULTS = (RedisError, RedisClusterException, OSError)
_OLDEST_VERSION = 7
_TIMEOUTS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 5}
_REFUSAL = "cannot use the Redis at --redis-url or MOTECAST_REDIS_URL"
_URL_FORM = (
    "the URL is not of the form redis[s]://[[user]:password@]host[:port][/db][?options] or unix:///path; "
    "percent-escape any of / ? # @ % in the password"
)


def cause_of(error: BaseException, url: str) -> str:
    """An error's text without the URL's password, which a server may echo."""
    parts, text = urlsplit(url), str(error) or type(error).__name__
    for password in (unquote(parts.password or ""), *parse_qs(parts.query).get("password", ())):
        text = text.replace(password, "***") if password else text
    return text


def _client_for(url: str) -> Redis:
    # The parser's own messages quote the part that it stumbled over, which is usually the password.
    try:
        parts = urlsplit(url)
        if parts.scheme == "unix" or "@" not in parts.path + parts.query + parts.fragment:
            client: Redis = Redis.from_url(url, **_TIMEOUTS)
            client.connection_pool.make_connection()
            return client
    except (ValueError, TypeError, RedisError):
        pass
    raise MotecastError(f"{_REFUSAL}: {_URL_FORM}")


def _nodes_of(url: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each node's name and INFO, which unlike CONFIG is open on managed services."""
    with _client_for(url) as client:
        info: Any = client.info()
    yield "it", info
    if info.get("cluster_enabled"):
        with RedisCluster.from_url(url, **_TIMEOUTS) as cluster:
            for node in cluster.get_nodes():
                try:
                    yield f"its node {node.name}", cluster.get_redis_connection(node).info()
                except REDIS_FAULTS:
                    if node.server_type == "primary":  # the service can do without a replica that is down
                        raise


def check_redis(url: str, *, to_write: bool = True) -> None:
    """Raise a MotecastError unless the Redis answers, and every node is recent and, `to_write`, never evicts keys."""
    try:
        nodes = list(_nodes_of(url))
    except AuthenticationError:
        raise MotecastError(f"{_REFUSAL}: the password is wrong or missing; give redis://:PASSWORD@host") from None
    except REDIS_FAULTS as error:
        way_out = "; a cluster's URL takes no database number" * ("SELECT is not allowed" in str(error))
        raise MotecastError(f"{_REFUSAL}: {cause_of(error, url)}{way_out}") from None
    for name, info in nodes:
        if int((version := str(info["redis_version"])).partition(".")[0]) < _OLDEST_VERSION:
            raise MotecastError(f"{_REFUSAL}: {name} is version {version}; use {_OLDEST_VERSION} or later")
        if to_write and (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            raise MotecastError(
                f"{_REFUSAL}: {name} has maxmemory-policy {policy}, so it would silently drop data when it is full; "
                "set maxmemory-policy to noeviction"
            )
