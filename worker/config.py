"""The settings that workers and API processes share, read from BAYESD_* environment variables."""

import os
from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

MIB = 2**20
GIB = 2**30

Size = Annotated[ByteSize, Field(gt=0)]  # Takes `512MiB` as well as a count of bytes.


class StartupError(Exception):
    """The service cannot start; the message tells the operator why."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Config(BaseSettings):
    """Each setting is described in docs/operations.md."""

    model_config = SettingsConfigDict(env_prefix="BAYESD_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    redis_url: SecretStr | None = None
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("bayesd"))
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("bayesd"))
    redis_memory: Size = ByteSize(4 * GIB)
    draws_cache: Size = ByteSize(2 * GIB)
    retention_seconds: PositiveFloat = 7 * 86_400

    workers: PositiveInt = Field(default_factory=usable_cores)
    max_queue: PositiveInt = 1000
    max_attempts: PositiveInt = 3
    job_memory: Size = ByteSize(6 * GIB)
    recycle_memory: Size = ByteSize(GIB)
    short_seconds: PositiveFloat = 0.5
    analysis_seconds: PositiveFloat = 600
    grace_seconds: PositiveFloat = 10
    lease_seconds: float = Field(default=10, ge=2)
    drain_seconds: float = Field(default=20, ge=0)

    log_level: str = Field(default="info", pattern="^(debug|info|warning|error)$")

    @field_validator("redis_url")
    @classmethod
    def known_scheme(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("must start with redis://, rediss:// or unix://")
        return url

    @property
    def redis_address(self) -> str:
        if self.redis_url is None:
            raise StartupError("Set BAYESD_REDIS_URL, or run `bayesd serve`, which starts a Redis of its own.")
        return self.redis_url.get_secret_value()
