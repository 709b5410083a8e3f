"""Real server processes on free ports, for benchmarks and tests."""

import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import httpx

MOTECAST = str(Path(sys.executable).with_name("motecast"))


_PORTS = cycle(random.Random().sample(range(20_000, 32_000), 12_000))


def free_port() -> int:
    """Below the range that outgoing connections draw from, or one of them could take it first."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


class Process:
    """A program that serves HTTP on `port`, and is ready once `ready_path` answers."""

    def __init__(self, command: list[str], port: int, ready_path: str, environment: dict[str, str] | None = None):
        self.command, self.port, self.ready_path = command, port, ready_path
        self.environment = os.environ | (environment or {})
        self.url = f"http://127.0.0.1:{port}"
        headers = {"Authorization": f"Bearer {key}"} if (key := self.environment.get("MOTECAST_API_KEY")) else {}
        self.client = httpx.Client(base_url=self.url, timeout=300, trust_env=False, headers=headers)
        self.log = tempfile.TemporaryFile()  # noqa: SIM115  (closed on exit)

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command, env=self.environment, stdout=self.log, stderr=self.log, start_new_session=True
        )
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.client.get(self.ready_path).status_code == 200:
                    return
            time.sleep(0.05)
        self.stop(signal.SIGKILL)
        raise RuntimeError(f"{self.command[0]} did not start:\n{self.output()}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        if self.process.poll() is None:
            os.killpg(self.process.pid, how)
        return self.process.wait(60)

    def output(self) -> str:
        return os.pread(self.log.fileno(), 2**24, 0).decode(errors="replace")

    def __enter__(self) -> "Process":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.client.close()
        self.log.close()


def motecast_server(*options: object, environment: dict[str, str] | None = None) -> Process:
    port = free_port()
    return Process([MOTECAST, "serve", "--port", str(port), *map(str, options)], port, "/readyz", environment)
