"""Running the service: Redis first, then the workers, and Redis stopped last."""

import os
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from redis import Redis, RedisError

from motecast.service.config import ServerConfig
from motecast.service.errors import MotecastError
from motecast.service.store.embedded import embedded_redis


def _check_port(config: ServerConfig) -> None:
    """Fail before the seconds that loading takes."""
    try:
        family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        socket.create_server((config.host, config.port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise MotecastError(
            f"cannot listen on {config.host}:{config.port} ({cause}); choose another --host or --port"
        ) from None


def _check_redis(url: str) -> None:
    try:
        with Redis.from_url(url, socket_timeout=5) as client:
            major = int(str(client.info("server")["redis_version"]).partition(".")[0])
    except (RedisError, ValueError) as error:
        raise MotecastError(f"cannot use the Redis at --redis-url: {error}") from None
    if major < 7:
        raise MotecastError(f"the Redis at --redis-url is version {major}, and Motecast needs 7 or later")


def serve(config: ServerConfig) -> None:
    if config.models and not config.models.is_dir():
        raise MotecastError(f"--models {config.models} is not a folder")
    if config.device == "cuda":
        from motecast.models.devices import choose_device

        choose_device(config.device)
    if config.encoder:
        import torch

        from motecast.models.contrastive.loading import load_encoder

        load_encoder(config.encoder, torch.device("cpu"))
    _check_port(config)
    # uvicorn raises the signal again once it has drained, which would otherwise skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if config.demo:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="motecast-demo-")))
            config = config.model_copy(update={"redis_url": stack.enter_context(embedded_redis(folder))})
            print(
                "This is a demo: all its data is temporary, and neither --data-dir nor --redis-url is used.",
                file=sys.stderr,
            )
        elif config.redis_url:
            _check_redis(config.redis_url)
        else:
            config = config.model_copy(update={"redis_url": stack.enter_context(embedded_redis(config.data_dir))})
            print(f"Keeping data in {Path(config.data_dir).resolve()}", file=sys.stderr)
        print(
            "Loading the model. The first start also compiles it, which takes a minute or two.",
            file=sys.stderr,
        )
        os.environ.update(config.as_environment())
        if config.workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="motecast-")
            )
        uvicorn.run(
            "motecast.service.api.app:create_app",
            factory=True,
            host=config.host,
            port=config.port,
            workers=config.workers,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_worker_healthcheck=120,
        )
