"""A large value goes to Redis in pieces, under a key of its own, and is then renamed.

In one command it would be copied several times over, while every other client waited.
"""

import secrets
from collections.abc import Iterator
from typing import Any

from redis import RedisError

from worker.record import Buffer, key

PIECE_BYTES = 2**21
SECONDS = 600  # For which the pieces outlive a writer that died.


class Staged:
    def __init__(self, value: Buffer) -> None:
        self.key, self._value = key("staged", secrets.token_hex(16)), memoryview(value)

    def transactions(self, redis: Any) -> Iterator[Any]:
        """Each is to be executed, and its reply checked. The last piece goes first, which makes room for all."""
        for at in reversed(range(0, len(self._value), PIECE_BYTES)):
            piece = self._value[at : at + PIECE_BYTES]
            yield redis.pipeline().setrange(self.key, at, piece).expire(self.key, SECONDS)

    def check(self, replies: list[Any]) -> None:
        if replies[0] != len(self._value):
            raise RedisError("Redis lost the earlier pieces of a large value.")
