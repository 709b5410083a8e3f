"""Draining, overload and the loss of a worker, with real processes."""

import asyncio
import json
import os
import signal
import socket
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse

import httpx
import pytest

from bench.servers import motecast_server
from motecast.service.store.embedded import embedded_redis
from motecast.service.store.store import Store
from tests.support import START, Remote, eventually


def ready_workers(server):
    return [json.loads(line)["pid"] for line in server.output().splitlines() if "startup complete" in line]


@contextmanager
def begun_upload(server, series_id):
    """Yields once a worker waits for the body. The function sends it, and returns the answer."""
    body = json.dumps({"observations": [{"t": START, "y": 1}]}).encode()
    head = f"POST /v1/series/{series_id}/observations HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: {len(body)}"
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:

        def finish():
            connection.sendall(body)
            with HTTPResponse(connection) as response:
                response.begin()
                return response.status, json.load(response).get("accepted")

        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        yield finish


def test_one_worker_sheds_load_keeps_its_cap_on_series_and_drains(tmp_path):
    options = ("--data-dir", tmp_path, "--max-requests", 2, "--max-series", 2, "--drain-seconds", 2)
    with motecast_server(*options) as server:
        with begun_upload(server, "abandoned"), begun_upload(server, "first") as finish:
            refused = server.client.get("/v1/series")
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert server.client.get("/readyz").status_code == 200
            assert finish() == (200, 1)
        Remote(server.client, "second").post([1])
        assert "--max-series" in server.client.put("/v1/series/third").text
        many = {"id": ["second", *map(str, range(1000))], "t": [START + 60] * 1001, "y": [1] * 1001}
        receipt = server.client.post("/v1/observations", json=many).json()
        assert (receipt["accepted"], len(receipt["rejected"])) == (1, 1000)
        Remote(server.client, "second").call("DELETE")

        fresh = httpx.Client(base_url=server.url, headers={"connection": "close"}, trust_env=False)
        with fresh, begun_upload(server, "last") as finish:
            server.process.terminate()
            eventually(lambda: "stopping" in fresh.get("/readyz").text)
            assert [fresh.get(path).status_code for path in ("/readyz", "/healthz", "/v1/series")] == [503, 200, 200]
            eventually(lambda: "Waiting for connections to close" in server.output())
            with pytest.raises(httpx.ConnectError):
                fresh.get("/healthz")
            assert finish() == (200, 1)
        assert server.process.wait(30) == 0
    assert stored_ids(tmp_path) == ["first", "last"]


def test_a_killed_worker_is_replaced_and_several_drain(tmp_path):
    with motecast_server("--data-dir", tmp_path, "--workers", 2) as server, ExitStack() as uploads:
        eventually(lambda: len(ready_workers(server)) == 2, 120)
        os.kill(ready_workers(server)[0], signal.SIGKILL)
        eventually(lambda: len(ready_workers(server)) == 3, 120)
        ids = [f"upload-{i}" for i in range(6)]
        finishes = [uploads.enter_context(begun_upload(server, series_id)) for series_id in ids]
        server.process.terminate()
        eventually(lambda: "Waiting for connections to close" in server.output())
        assert [finish() for finish in finishes] == [(200, 1)] * len(ids)
        assert server.process.wait(30) == 0
    assert stored_ids(tmp_path) == ids


def stored_ids(folder):
    async def listed(url):
        store = Store(url)
        ids = await store.ids("", None, 100)
        await store.close()
        return ids

    with embedded_redis(folder) as url:
        return asyncio.run(listed(url))
