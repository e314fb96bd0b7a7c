"""A snapshot of the whole job system, for readiness checks and metrics."""

from typing import Any, NamedTuple


class Census(NamedTuple):
    short_queue: int
    long_queue: int
    running: int
    cached_bytes: int
    slots: dict[str, int]  # Of each node that is warm and takes work.
    counters: dict[tuple[str, ...], float]  # By name and labels.


def read_census(reply: list[Any]) -> Census:
    short_queue, long_queue, running, cached_bytes, nodes, flat = reply
    slots = {node.decode(): count for node, count in nodes}
    counters = {tuple(name.decode().split()): float(value) for name, value in zip(flat[::2], flat[1::2], strict=True)}
    return Census(short_queue, long_queue, running, cached_bytes, slots, counters)
