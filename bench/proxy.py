"""A TCP proxy on loopback that cuts its connections, or swallows replies, when it is told to."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Proxy:
    def __init__(self, target_port: int) -> None:
        self.target_port, self.port = target_port, 0  # new connections go to the target as it is then
        self.swallows_replies = False
        self._loop = asyncio.new_event_loop()
        self._open: set[asyncio.StreamWriter] = set()

    def cut(self) -> None:
        asyncio.run_coroutine_threadsafe(self._cut(), self._loop).result()

    async def _cut(self) -> None:
        for writer in self._open:
            writer.transport.abort()

    async def _pump(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, is_reply: bool) -> None:
        self._open.add(writer)
        with suppress(OSError):
            while content := await reader.read(2**18):
                if not (is_reply and self.swallows_replies) and not writer.is_closing():
                    writer.write(content)
        self._open.discard(writer)
        writer.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            replies, onward = await asyncio.open_connection("127.0.0.1", self.target_port)
        except OSError:
            writer.transport.abort()
        else:
            await asyncio.gather(self._pump(reader, onward, False), self._pump(replies, writer, True))

    async def _run(self, started: threading.Event) -> None:
        self._stopping = asyncio.Event()
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = server.sockets[0].getsockname()[1]
        started.set()
        await self._stopping.wait()
        server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await self._cut()
            await asyncio.wait(others, timeout=0.05)


@contextmanager
def proxy_to(port: int) -> Iterator[Proxy]:
    proxy, started = Proxy(port), threading.Event()
    thread = threading.Thread(target=proxy._loop.run_until_complete, args=[proxy._run(started)])
    thread.start()
    started.wait()
    try:
        yield proxy
    finally:
        proxy._loop.call_soon_threadsafe(proxy._stopping.set)
        thread.join()
        proxy._loop.close()
