"""What the checks of the deployment files share."""

import os
import subprocess
from pathlib import Path
from unittest.mock import patch

from redis import Redis, RedisError

from bench.servers import free_port
from motecast.service.config import ServerConfig
from tests.support import eventually

ROOT = Path(__file__).parents[2]
KEYS = {"MOTECAST_API_KEY", "MOTECAST_READ_KEY"}


def attempt(*command, text=None):
    """With no variable but PATH, so that the caller's own keys and profiles play no part."""
    environment = {"PATH": os.environ["PATH"]}
    return subprocess.run(command, input=text, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)


def output_of(*command, text=None):
    done = attempt(*command, text=text)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal_of(*command, text=None):
    done = attempt(*command, text=text)
    assert done.returncode != 0
    return done.stdout + done.stderr


def config_from(variables):
    """The server ignores a variable that it does not know, so a misspelt one is caught here."""
    known = KEYS | {f"MOTECAST_{name.upper()}" for name in ServerConfig.model_fields}
    assert {name for name in variables if name.startswith("MOTECAST_")} <= known
    with patch.dict(os.environ, variables, clear=True):
        return ServerConfig()


def assert_durable_and_locked(command, password, folder):
    """Run a Redis command line for real, on a port of its own."""
    port = free_port()
    server = subprocess.Popen([*command, "--bind", "127.0.0.1", "--port", str(port), "--dir", folder])
    try:
        eventually(lambda: _answers(port, password), 5)
        assert not _answers(port, None)
        with Redis("127.0.0.1", port, password=password, decode_responses=True) as client:
            wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
            assert client.config_get(*wanted) == wanted
    finally:
        server.terminate()
        server.wait()


def _answers(port, password):
    try:
        with Redis.from_url(f"redis://127.0.0.1:{port}", password=password) as client:
            return client.ping()
    except RedisError:
        return False
