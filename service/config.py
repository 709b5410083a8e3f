"""The server's options. Each is a flag of `motecast serve`, and a variable such as MOTECAST_PORT."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainSerializer
from pydantic_settings import BaseSettings, SettingsConfigDict

from motecast.service.timeline.step import Step

Device = Literal["auto", "cpu", "cuda"]
LogFormat = Literal["auto", "json", "text"]

# With an @ elsewhere, or a port that is no number, a password cannot be told from the address.
_REDIS_ADDRESS = re.compile(r"\w+://(?:[^/?#]*@)?((?:[\w.-]+|\[[\da-fA-F:]+\])?(?::\d+)?(?:/[^@?#]*)?)(?:\?[^@]*)?")


def name_of_store(place: str | Path) -> str:
    """A data folder, or a Redis URL without its password."""
    if isinstance(place, Path):
        return str(place.resolve())
    found = _REDIS_ADDRESS.fullmatch(place)
    return f"the Redis at {found[1]}" if found and found[1][:1] not in ":" else "the given Redis"


def _duration(given: object) -> object:
    return timedelta(microseconds=Step.parse(given).pace) if isinstance(given, str) else given


Duration = Annotated[
    timedelta,
    BeforeValidator(_duration),
    Field(ge=timedelta(seconds=1)),
    PlainSerializer(lambda length: str(Step.of_length(length // timedelta(microseconds=1)))),
]


class ServerConfig(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MOTECAST_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = Field(
        default="127.0.0.1",
        description="The address to listen on. Any but loopback needs MOTECAST_API_KEY. Default: 127.0.0.1.",
    )
    port: int = Field(default=8000, ge=0, le=65535, description="Default: 8000.")
    data_dir: Path = Field(
        default=Path("motecast-data"), description="For the embedded Redis. Default: ./motecast-data."
    )
    redis_url: str | None = Field(
        default=None,
        repr=False,
        description="Use this Redis 7+ or Valkey instead of an embedded one. If it has a password, use the variable.",
    )
    workers: int = Field(default=1, ge=1, description="Processes. Default: 1.")
    device: Device = Field(default="auto", description="Where the networks run. Default: auto.")
    models: Path | None = Field(default=None, description="A folder of trained models that series can choose.")
    encoder: Path | None = Field(default=None, description="For embeddings: a folder that pretrain wrote.")
    embeddings: Literal["on", "off"] = Field(default="on", description="Off stops their background refresh.")
    max_series: int = Field(default=10_000_000, ge=1, description="The most series. Default: 10000000.")
    remote_write_series: int = Field(
        default=10_000, ge=0, description="The most series that Prometheus' remote write may make. Default: 10000."
    )
    expire_after: Duration | None = Field(
        default=None, description="Delete a series that has had no write for this long, such as 30d. Default: never."
    )
    max_requests: int = Field(
        default=1024, ge=1, description="In flight in each worker; more are answered 503. Default: 1024."
    )
    drain_seconds: int = Field(
        default=0, ge=0, description="After SIGTERM, serve this long with /readyz failing, then stop. Default: 0."
    )
    log_format: LogFormat = Field(default="auto", description="Default: text on a terminal, and otherwise JSON.")
    demo: bool = Field(default=False, description="Stream synthetic series that drift, into a temporary store.")

    def as_environment(self) -> dict[str, str]:
        return {f"MOTECAST_{name.upper()}": str(value) for name, value in self.model_dump(exclude_none=True).items()}
