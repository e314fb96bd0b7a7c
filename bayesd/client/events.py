"""A fit's server-sent events, resumed where they stopped if the connection is lost."""

from collections.abc import Iterator

import httpx

from bayesd.client.connection import Call, Connection, Retries, Setback
from bayesd.client.errors import Unreachable
from bayesd.schemas.resources import Fit, Pending


def follow(connection: Connection, path: str) -> Iterator[Pending]:
    resume: dict[str, str] = {}
    retries = Retries(connection.patience)
    while True:
        try:
            with connection.open(Call("GET", path, headers=resume)) as response:
                for event in _events(response):
                    retries = Retries(connection.patience)
                    if event.get("event") == "fit":
                        yield connection.parse(Fit, event["data"])
                        return
                    if event.get("event") == "progress":
                        resume = {"Last-Event-ID": event["id"]}
                        yield connection.parse(Pending, event["data"])
            raise Setback(Unreachable(f"{connection.url} ended the events before the fit had finished."))
        except Setback as setback:
            retries.pause(setback)


def _events(response: httpx.Response) -> Iterator[dict[str, str]]:
    """Split as bytes, since `iter_lines` also splits at characters that a label may hold, such as U+2028."""
    rest = b""
    for piece in response.iter_bytes():
        *blocks, rest = (rest + piece).split(b"\n\n")
        for block in blocks:
            fields = (line.partition(": ") for line in block.decode().split("\n"))
            yield {name: value for name, _, value in fields}
