"""The job record, and the names and formats of what Redis holds (docs/jobs.md)."""

import hashlib
import re
from typing import Any, Literal, NamedTuple

import msgspec

from bayesd.schemas.resources import Status
from worker.problems import Code, Problem, refusal

FORMAT = 1
PREFIX = "bayesd:"

Buffer = bytes | memoryview


def key(*parts: str) -> str:
    return PREFIX + ":".join(parts)


def content_hash(*parts: str | Buffer) -> str:
    """128 bits of SHA-256. Lengths are hashed too, so that no two lists of parts run together alike."""
    digest = hashlib.sha256()
    for part in parts:
        raw = part.encode() if isinstance(part, str) else part
        digest.update(len(raw).to_bytes(8))
        digest.update(raw)
    return digest.hexdigest()[:32]


class Order(NamedTuple):
    """A job before it is accepted."""

    id: str
    kind: str
    owner: str
    spec: str
    seconds: float  # How long it may run, on top of its parent's allowance.
    data: Buffer = b""
    parent: str = ""  # The fit that it analyses.
    uses: str = ""  # The dataset or batch that holds its data, and which it keeps alive.
    variations: Buffer = b""
    model_kind: str = ""  # For listings, like `title`.
    title: str = ""


class BatchItem(NamedTuple):
    batch: str
    number: int  # From 0.

    @property
    def fit_id(self) -> str:
        return f"{self.batch}-{self.number}"


def batch_item(fit_id: str) -> BatchItem | None:
    found = re.fullmatch("([0-9a-f]{32})-(0|[1-9][0-9]{0,8})", fit_id)
    return BatchItem(found[1], int(found[2])) if found else None


class Claim(msgspec.Struct, frozen=True):
    """Names one run of one job, and the process that it is on."""

    id: str
    token: str
    node: str
    pid: int


class Blob(msgspec.Struct, frozen=True):
    """Bytes that were put in the cache in chunks. They may have been evicted since."""

    job: str
    tag: str  # Tells one version of a job's bytes from another.
    chunks: int
    size: int

    def chunk_key(self, index: int) -> str:
        return key("chunk", self.job, self.tag, str(index))


class StoredDraws(msgspec.Struct, frozen=True):
    """Where a fit's draws are, and how to make them again. The blob's tag is their checksum."""

    blob: Blob
    shape: tuple[int, ...]
    recipe: dict[str, Any]
    engine: str
    sampler: tuple[str, ...] = ()  # The statistics that follow the draws in the blob, one row each.


class Job(msgspec.Struct, frozen=True):
    """The fields of a job's hash that Python reads. Only the scripts in lua/ write them."""

    id: str
    kind: str
    owner: str
    status: Status
    phase: str
    fraction: float
    created: float
    lane: Literal["short", "long"]
    parent: str = ""
    request_id: str = ""
    model_kind: str = ""
    title: str = ""
    started: float | None = None
    ended: float | None = None
    result: str = ""  # JSON, like `draws` and `error`.
    draws: str = ""
    error: str = ""
    deleted: bool = False  # Of a dataset that fits still use.
    items: int = 0  # Of a batch.
    first: int = 0  # Of a batch's chunk: the items that it has still to fit.
    stop: int = 0
    told: bool = False  # A client has seen how it ended.

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def problem(self) -> Problem | None:
        return Problem.model_validate_json(self.error) if self.error else None


def is_readable(stored: dict[bytes, bytes]) -> bool:
    return stored.get(b"format") == b"%d" % FORMAT


def read_job(stored: dict[bytes, bytes], owner: str | None = None) -> Job | None:
    """Decode a job's hash. Given an owner, anyone else's job does not exist."""
    fields = {name.decode(): value.decode() for name, value in stored.items()}
    if not fields or owner not in (None, fields["owner"]):
        return None
    if not is_readable(stored):
        raise refusal(
            Code.CONFLICT,
            f"The job {fields['id']} is stored in format {fields['format']}, and this version of bayesd reads "
            f"format {FORMAT}. Use the version that wrote it, or delete it.",
        )
    return msgspec.convert(fields, Job, strict=False)
