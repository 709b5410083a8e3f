"""The server's options. Each is a flag of `motecast serve`, and a variable such as MOTECAST_PORT."""

from pathlib import Path
from typing import Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

Device = Literal["auto", "cpu", "cuda"]


class ServerConfig(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MOTECAST_", env_ignore_empty=True)

    host: str = Field(default="127.0.0.1", description="The address to listen on. Default: 127.0.0.1.")
    port: int = Field(default=8000, ge=0, le=65535, description="Default: 8000.")
    data_dir: Path = Field(
        default=Path("motecast-data"), description="For the embedded Redis. Default: ./motecast-data."
    )
    redis_url: str | None = Field(default=None, description="Use this Redis 7+ or Valkey instead of an embedded one.")
    workers: int = Field(default=1, ge=1, description="Processes. Default: 1.")
    device: Device = Field(default="auto", description="Where the networks run. Default: auto.")
    models: Path | None = Field(default=None, description="A folder of trained models that series can choose.")
    encoder: Path | None = Field(default=None, description="For embeddings: a folder that pretrain wrote.")
    embeddings: Literal["on", "off"] = Field(default="on", description="Off stops their background refresh.")
    remote_write_series: int = Field(
        default=10_000, ge=0, description="The most series that Prometheus' remote write may make. Default: 10000."
    )
    demo: bool = Field(default=False, description="Stream synthetic series that drift, into a temporary store.")

    def as_environment(self) -> dict[str, str]:
        return {f"MOTECAST_{name.upper()}": str(value) for name, value in self if value is not None}
