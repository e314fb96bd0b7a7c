"""A finished fit's posterior: from this process's memory, from the cache, or replayed from its seed."""

import contextlib
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import structlog
import xxhash
from cachetools import LRUCache

import bayesd
from bayesd.arrays import Floats
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Progress
from bayesd.propriety.priors import propriety
from bayesd.schemas.results import FitReport, PriorPropriety
from worker.config import MIB
from worker.inputs import Request
from worker.record import Blob, StoredDraws
from worker.run import NoRoom, Run
from worker.store import Evicted

if TYPE_CHECKING:
    from bayesd import Posterior

CHUNK_BYTES = MIB
RECENT_BYTES = 256 * MIB
RECENT_COUNT = 8
REDRAWN = (
    "The draws had to be made again, and another version, build or processor gave different ones. "
    "This summary describes the new draws, and results derived from the old ones were dropped."
)

log = structlog.get_logger()

# Keyed by fit and checksum, and holding a size beside each posterior.
recent: LRUCache[tuple[str, str], tuple["Posterior", int]] = LRUCache(RECENT_BYTES, getsizeof=lambda entry: entry[1])


class Report(FitReport):
    propriety: list[PriorPropriety]


def report_json(posterior: "Posterior", *notes: str) -> str:
    fields: dict[str, Any] = dict(posterior.report) | {"notes": [*posterior.report.notes, *notes]}
    priors = propriety(posterior.model) if isinstance(posterior, ProgramPosterior) else []
    return Report(**fields, propriety=priors).model_dump_json()


def as_bytes(values: Floats) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


def describe(fit_id: str, posterior: "Posterior") -> StoredDraws:
    pieces, checksum = chunks(posterior), xxhash.xxh3_128_hexdigest(as_bytes(posterior.values))
    blob = Blob(fit_id, checksum, len(pieces), sum(map(len, pieces)))
    return StoredDraws(blob, posterior.values.shape, posterior.recipe, bayesd.DRAWS_VERSION, tuple(posterior.sampler))


def chunks(posterior: "Posterior") -> list[memoryview]:
    """The draws, then the sampler's statistics. Few enough share one chunk, which saves a call to Redis."""
    parts = [posterior.values, np.array(list(posterior.sampler.values()))]
    if posterior.values.nbytes < CHUNK_BYTES:
        parts = [np.concatenate(parts, axis=None)]
    return [raw[at : at + CHUNK_BYTES] for raw in map(as_bytes, parts) for at in range(0, len(raw), CHUNK_BYTES)]


def remember(blob: Blob, posterior: "Posterior", request: Request) -> None:
    size = max(blob.size + 4 * request.size, RECENT_BYTES // RECENT_COUNT)  # Parsed data outweigh their text.
    if size <= RECENT_BYTES:
        recent[blob.job, blob.tag] = posterior, size


def keep(run: Run, blob: Blob, posterior: "Posterior", request: Request) -> None:
    """Cache new draws if they fit. Those that do not are replayed when needed."""
    remember(blob, posterior, request)
    if blob.size <= run.config.draws_cache:
        with contextlib.suppress(NoRoom):
            run.cache(blob.job, blob.tag, chunks(posterior), release_after=blob.chunks - 1)


def cached_values(run: Run, stored: StoredDraws) -> Floats:
    if stored.engine != bayesd.DRAWS_VERSION:
        raise Evicted  # Another version may lay its parameters out differently.
    values = np.empty((stored.shape[0] + len(stored.sampler), *stored.shape[1:]))
    raw, filled = as_bytes(values), 0
    for chunk in run.store.chunks(stored.blob):
        raw[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
        run.monitor(Progress("loading", filled / len(raw)))
    return values


def replay(run: Run, stored: StoredDraws, request: Request) -> "Posterior":
    recipe = stored.recipe if stored.engine == bayesd.DRAWS_VERSION else None
    posterior = bayesd.fit(*request.arguments, monitor=run.monitor, replay=recipe, idle_cores=run.idle_cores)
    posterior.sampler = {name: own for name, own in posterior.sampler.items() if name in stored.sampler}
    replayed = describe(stored.blob.job, posterior)
    same = replayed.blob == stored.blob
    log.info("draws replayed", identical=same)
    if not same or recipe is None:
        result = None if same else report_json(posterior, REDRAWN)
        run.write("replace_draws", result=result, draws=msgspec.json.encode(replayed).decode())
    keep(run, replayed.blob, posterior, request)
    return posterior


def parent_posterior(run: Run) -> "Posterior":
    stored = msgspec.json.decode(run.parent().draws, type=StoredDraws)
    if entry := recent.get((stored.blob.job, stored.blob.tag)):
        run.store.call("use_blob", blob=stored.blob, done=True)  # Other processes may want it too.
        return entry[0]
    request = Request(run, run.job.parent)
    try:
        values = cached_values(run, stored)
    except Evicted:
        return replay(run, stored, request)
    posterior = bayesd.restore(*request.arguments, values[: stored.shape[0]], stored.recipe)
    posterior.sampler = dict(zip(stored.sampler, values[stored.shape[0] :], strict=True))
    remember(stored.blob, posterior, request)
    return posterior
