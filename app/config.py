"""The settings of an API process: where it listens, who may call it and how much they may send."""

import ipaddress
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr
from pydantic_settings import NoDecode

from worker.config import MIB, Config, Size, StartupError

SHORTEST_KEY = 16
LARGEST_BODY = 500 * MIB  # Redis holds no value above 512 MiB.


def split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def hard_to_guess(key: SecretStr) -> SecretStr:
    if len(key.get_secret_value()) < SHORTEST_KEY:
        raise ValueError(f"a key needs at least {SHORTEST_KEY} characters; `openssl rand -hex 24` makes one")
    return key


def plain_origin(origin: str) -> str:
    if not re.fullmatch(r"https?://[^/*\s]+/?", origin):
        raise ValueError("an origin is a scheme, a host and perhaps a port, such as https://dashboard.example")
    return origin.rstrip("/").lower()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


Key = Annotated[SecretStr, AfterValidator(hard_to_guess)]
Origin = Annotated[str, AfterValidator(plain_origin)]
Commas = BeforeValidator(split_commas)


class ApiConfig(Config):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    api_keys: Annotated[list[Key], NoDecode, Commas] = Field(default=[])
    metrics_key: Key | None = None
    allowed_hosts: Annotated[list[Annotated[str, AfterValidator(str.lower)]], NoDecode, Commas] = Field(default=[])
    cors_origins: Annotated[list[Origin], NoDecode, Commas] = Field(default=[])
    max_body: Size = Field(default=ByteSize(256 * MIB), le=LARGEST_BODY)
    max_decompressed: Size = Field(default=ByteSize(LARGEST_BODY), le=LARGEST_BODY)

    def require_keys_off_loopback(self) -> None:
        if not self.api_keys and not is_loopback(self.host):
            raise StartupError(
                f"Listening on {self.host} would let other machines in, so it needs keys. "
                "Set BAYESD_API_KEYS to one or more, separated by commas; `openssl rand -hex 24` makes one."
            )
