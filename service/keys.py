"""The API keys. They are variables only, since anyone on the machine can read a command line."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from motecast.service.errors import InvalidError

SHORTEST_SAFE_KEY = 16
HOW_TO_MAKE_ONE = "export MOTECAST_API_KEY=$(openssl rand -hex 32)"


def _sendable(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip()  # a key from a file often ends in a line break
    if not re.fullmatch("[!-~]+", text):
        raise InvalidError("a key must be printable ASCII without spaces")
    return SecretStr(text)


Key = Annotated[SecretStr, AfterValidator(_sendable)]


class Keys(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MOTECAST_", env_ignore_empty=True, hide_input_in_errors=True)

    api_key: Key | None = None
    read_key: Key | None = None

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.read_key and not self.api_key:
            raise InvalidError("MOTECAST_READ_KEY is set, so set MOTECAST_API_KEY too, for writing")
        if self.read_key and self.read_key == self.api_key:
            raise InvalidError("MOTECAST_READ_KEY equals MOTECAST_API_KEY, so it could write; make them differ")
        return self

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            named = [{**each, "loc": [f"MOTECAST_{name}".upper() for name in each["loc"]]} for each in error.errors()]
            raise InvalidError.of(named) from None

    def texts(self) -> list[str]:
        """The write key and then the read key, as far as they are set."""
        return [key.get_secret_value() for key in (self.api_key, self.read_key) if key]
