"""Running the service: Redis first, then the workers, and Redis stopped last."""

import ipaddress
import logging
import os
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvicorn

from motecast.models.errors import ModelError
from motecast.service.api.connection import Connection
from motecast.service.config import ServerConfig, name_of_store
from motecast.service.errors import MotecastError
from motecast.service.keys import HOW_TO_MAKE_ONE, SHORTEST_SAFE_KEY, Keys
from motecast.service.logs import start_logging
from motecast.service.store.connection import check_redis
from motecast.service.store.embedded import embedded_redis

log = logging.getLogger(__name__)

_LONGEST_DRAIN_SECONDS = 25  # for requests in flight, after --drain-seconds


def _is_loopback(host: str) -> bool:
    """An empty host means every address."""
    try:
        found = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise MotecastError(f"cannot listen on {host} ({error}); choose another --host") from None
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def _check_access(config: ServerConfig, keys: Keys) -> None:
    if not keys.api_key and not _is_loopback(config.host):
        raise MotecastError(
            f"--host {config.host} would let anyone on the network read and change every series; "
            f"set a key first ({HOW_TO_MAKE_ONE}), or leave --host at 127.0.0.1"
        )
    if any(len(key) < SHORTEST_SAFE_KEY for key in keys.texts()):
        log.warning("A key of under %d characters can be guessed; try %s", SHORTEST_SAFE_KEY, HOW_TO_MAKE_ONE)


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


def _check_models(config: ServerConfig) -> None:
    if config.models and not config.models.is_dir():
        raise MotecastError(f"--models {config.models} is not a folder")
    if config.device == "cuda":
        from motecast.models.devices import choose_device

        choose_device(config.device)
    if config.encoder:
        import torch

        from motecast.models.contrastive.loading import load_encoder

        load_encoder(config.encoder, torch.device("cpu"))


def serve(config: ServerConfig) -> None:
    keys = Keys.from_environment()
    start_logging(config, keys)
    try:
        _check_access(config, keys)
        _check_models(config)
        _check_port(config)
        _run(config)
    except (MotecastError, ModelError, OSError) as error:
        log.error("Cannot start: %s", error)
        sys.exit(1)


def _run(config: ServerConfig) -> None:
    # uvicorn raises the signal again once it has drained, which would otherwise skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if config.demo:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="motecast-demo-")))
            config = config.model_copy(update={"redis_url": stack.enter_context(embedded_redis(folder))})
            log.info("This is a demo: all its data is temporary, and neither --data-dir nor --redis-url is used.")
        elif config.redis_url:
            check_redis(config.redis_url)
            log.info("Keeping data in %s; --data-dir is not used.", name_of_store(config.redis_url))
        else:
            config = config.model_copy(update={"redis_url": stack.enter_context(embedded_redis(config.data_dir))})
            log.info("Keeping data in %s", name_of_store(config.data_dir))
        log.info("Loading the model. The first start also compiles it, which takes a minute or two.")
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
            http=Connection,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_lame_duck=config.drain_seconds,
            timeout_graceful_shutdown=_LONGEST_DRAIN_SECONDS,
            timeout_worker_healthcheck=120,
        )
