"""The way to Redis, whether it is one server or a cluster: one round trip a node, and a quick answer either way."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from hiredis import pack_command
from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from motecast.service.background import stop
from motecast.service.errors import UnavailableError
from motecast.service.store.commands import Command, Script, key_of, with_text
from motecast.service.store.connection import REDIS_FAULTS, cause_of
from motecast.service.store.deadline import Deadline

DEADLINE_SECONDS = 1.8
_SOCKET_SECONDS = 3  # a cluster client looks for a new primary only after a timeout of its own
_COMMANDS_AT_ONCE, _SERIES_AT_ONCE = 1024, 256  # so that each round trip is short, however large the fleet
_PING_KEYS = tuple(f"motecast:ping:{n}" for n in range(512))  # never written; enough to reach every node
_PING = Script("ping")

Reply = TypeVar("Reply")


def available(replies: list[Reply]) -> list[Reply]:
    """The replies, unless one is an UnavailableError, which is raised."""
    for reply in replies:
        if isinstance(reply, UnavailableError):
            raise reply
    return replies


class Link:
    """Nothing is resent here after a fault: the client does that, and a request is safe to repeat."""

    def __init__(self, url: str) -> None:
        self._url = url
        pool = BlockingConnectionPool.from_url(url, socket_timeout=None, timeout=None)
        self.client: Any = Redis.from_pool(pool)
        self._is_cluster: bool | None = None  # asked at first use, since a worker may start while Redis is away
        self._asking = asyncio.Lock()
        self._silent: dict[str, asyncio.Task[None]] = {}  # the nodes that missed a deadline, each with its probe

    async def close(self) -> None:
        await asyncio.gather(*map(stop, self._silent.values()))
        await self.client.aclose()

    async def ping(self) -> None:
        """Fails unless every primary would take a write."""
        await self.run([_PING.call(_PING_KEYS[:1])])
        if self._is_cluster:
            await self.run([_PING.call([key]) for key in {self._node_of(key): key for key in _PING_KEYS}.values()])

    async def run(self, commands: Sequence[Command], at_once: int = _COMMANDS_AT_ONCE) -> list[Any]:
        """The replies, or an UnavailableError raised."""
        return available(await self.attempt(commands, at_once))

    async def attempt(self, commands: Sequence[Command], at_once: int = _COMMANDS_AT_ONCE) -> list[Any]:
        """For each command its reply, or an UnavailableError."""
        if commands and (fault := await self._fault_in_connecting()):
            return [fault] * len(commands)
        replies = []
        for start in range(0, len(commands), at_once):
            part = commands[start : start + at_once]
            replies += await (self._on_their_nodes(part) if self._is_cluster else self._on_node("", part))
        return replies

    async def for_each(self, script: Script, calls: Sequence[tuple[Command, Command]], *shared: Any) -> list[Any]:
        """Like `attempt`, for a script that takes the keys and arguments of any number of series, then `shared`.

        A script keeps to one cluster slot, so on a cluster it is called once for each series.
        """
        if calls and (fault := await self._fault_in_connecting()):
            return [fault] * len(calls)
        size = 1 if self._is_cluster else _SERIES_AT_ONCE
        groups = [calls[start : start + size] for start in range(0, len(calls), size)]
        commands = [
            script.call(
                [key for keys, _ in group for key in keys], [*(part for _, parts in group for part in parts), *shared]
            )
            for group in groups
        ]
        replies: list[Any] = []
        for group, reply in zip(groups, await self.attempt(commands, _SERIES_AT_ONCE // size), strict=True):
            replies += [reply] * len(group) if isinstance(reply, UnavailableError) else reply
        return replies

    async def _fault_in_connecting(self) -> UnavailableError | None:
        if self._is_cluster is not None:
            return None
        replies: list[UnavailableError] = await self._on_node("", [_PING.call(_PING_KEYS[:1])])
        return replies[0] if self._is_cluster is None else None

    async def _find_out_kind(self) -> None:
        async with self._asking:
            if self._is_cluster is None:
                if is_cluster := bool((await self.client.info("cluster")).get("cluster_enabled")):
                    await self.client.aclose()
                    self.client = await RedisCluster.from_url(
                        self._url,
                        retry=Retry(NoBackoff(), 0),
                        socket_timeout=_SOCKET_SECONDS,
                        socket_connect_timeout=_SOCKET_SECONDS,
                        max_connections=4096,
                        require_full_coverage=False,
                        dynamic_startup_nodes=False,  # the URL's name outlives the addresses of the nodes
                    )
                self._is_cluster = is_cluster

    def _node_of(self, key: Any) -> str:
        with suppress(exceptions.SlotNotCoveredError):
            return str(self.client.get_node_from_key(key).name)
        return ""

    async def _on_their_nodes(self, commands: Sequence[Command]) -> list[Any]:
        """Apart, so that a node's failure costs only its own series."""
        nodes, grouped = [self._node_of(key_of(command)) for command in commands], defaultdict(list)
        for node, command in zip(nodes, commands, strict=True):
            grouped[node].append(command)
        replies = await asyncio.gather(*(self._on_node(*group) for group in grouped.items()))
        in_order = dict(zip(grouped, map(iter, replies), strict=True))
        return [next(in_order[node]) for node in nodes]

    async def _on_node(self, node: str, commands: Sequence[Command]) -> list[Any]:
        try:
            if node in self._silent:
                raise TimeoutError
            async with Deadline(DEADLINE_SECONDS):
                replies = await self._send(commands)
        except (TimeoutError, exceptions.TimeoutError):
            if node not in self._silent:
                logging.getLogger(__name__).warning("Redis %s missed its deadline.", node or "server")
                self._silent[node] = asyncio.create_task(self._probe(node, key_of(commands[0])))
            replies = [TimeoutError(f"it gave no answer in {DEADLINE_SECONDS} s")] * len(commands)
        except REDIS_FAULTS as error:
            replies = [error] * len(commands)
        return [self._unavailable(reply) if isinstance(reply, Exception) else reply for reply in replies]

    async def _probe(self, node: str, key: Any) -> None:
        """Until a silent node answers, calls to it fail at once rather than each wait out the deadline."""
        try:
            while True:
                with suppress(TimeoutError, exceptions.TimeoutError):
                    async with asyncio.timeout(_SOCKET_SECONDS + 1):
                        (reply,) = await self._send([_PING.call([key])])
                    if not isinstance(reply, exceptions.TimeoutError):
                        return
                await asyncio.sleep(0.05)
        except REDIS_FAULTS:
            pass  # a refusal is quick, and the next call can report it
        finally:
            del self._silent[node]

    async def _send(self, commands: Sequence[Command]) -> list[Any]:
        if self._is_cluster is None:
            await self._find_out_kind()
        replies = await self._exchange(commands)
        # A flush, a restart or a failover loses the scripts. Such a call did nothing, and EVAL loads it again.
        if lost := [i for i, reply in enumerate(replies) if isinstance(reply, exceptions.NoScriptError)]:
            whole = [with_text(commands[i]) for i in lost]
            for i, reply in zip(lost, await self._exchange(whole), strict=True):
                replies[i] = reply
        if not self._is_cluster and isinstance(replies[0], exceptions.ReadOnlyError):
            # After a failover the URL's name leads to the new primary, but open connections still reach the old.
            await self.client.connection_pool.disconnect(inuse_connections=False)
        return replies

    async def _exchange(self, commands: Sequence[Command]) -> list[Any]:
        if len(commands) == 1:
            try:
                if commands[0][0] == "EVALSHA" and not self._is_cluster:
                    return [await self._script_reply(commands[0])]
                return [await self.client.execute_command(*commands[0])]
            except exceptions.ResponseError as error:
                return [error]
        pipeline = self.client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return list(await pipeline.execute(raise_on_error=False))

    async def _script_reply(self, call: Command) -> Any:
        """Straight on a connection: the client would walk a batch's thousands of arguments in Python."""
        pool = self.client.connection_pool
        connection = await pool.get_connection()
        try:
            await connection.send_packed_command(pack_command(call))
            return await connection.read_response()
        finally:
            await pool.release(connection)

    def _unavailable(self, error: Exception) -> UnavailableError:
        is_full = isinstance(error, exceptions.OutOfMemoryError)
        cause = "its memory is full: delete series, or raise maxmemory" if is_full else cause_of(error, self._url)
        return UnavailableError(f"Redis is not available ({cause}); it is safe to send the request again")
