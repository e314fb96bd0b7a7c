"""A batch's two kinds of job: one divides it into chunks, and the others fit them (lua/batches.lua)."""

import math
import time

import msgspec

from bayesd.batches import Batch, Fitted
from bayesd.errors import BayesdError, InputError, LimitError
from bayesd.progress import Progress
from bayesd.requests import overlay
from bayesd.schemas.resources import ItemResult
from worker.config import MIB
from worker.inputs import Posted, parse
from worker.problems import Code, library_problem, problem
from worker.record import BatchItem
from worker.run import Run
from worker.specs import MOST_VARIATIONS

CHUNK_ITEMS = 250
CHUNK_BYTES = 4 * MIB  # Of variations, unless there is only one.
TURN_SECONDS = 1  # After this, a chunk hands back the items that it has not begun, and other jobs come first.
RESULT_BYTES = 256 * MIB
TOO_LARGE = problem(
    Code.LIMIT_EXCEEDED, f"The results are past the limit of {RESULT_BYTES:,} bytes. Send fewer variations at a time."
).model_dump_json()


def read_batch(run: Run, batch_id: str) -> Batch:
    posted = Posted(run, batch_id)
    return Batch(posted.spec.model, overlay({}, posted.data), posted.spec.settings, posted.spec.expressions)


def divide(run: Run) -> None:
    read_batch(run, run.job.id).check()
    items = msgspec.json.decode(run.input("variations"), type=list[msgspec.Raw])
    if not items:
        raise InputError("`variations` needs at least one item.", field="variations")
    if len(items) > MOST_VARIATIONS:
        message = f"{len(items):,} variations are past the limit of {MOST_VARIATIONS:,}. Send them in parts."
        raise LimitError(message, field="variations")
    most = min(CHUNK_ITEMS, math.ceil(len(items) / run.config.workers))
    starts, size = [0], 0
    for index, item in enumerate(items):
        if index - starts[-1] == most or (size and size + len(item) > CHUNK_BYTES):
            starts, size = [*starts, index], 0
        size += len(item)
    ends = [*starts, len(items)]
    for first, stop in zip(starts, ends[1:], strict=True):
        run.monitor(Progress("dividing", 0))
        texts = [bytes(item).decode(errors="replace") for item in items[first:stop]]
        run.write("add_variations", first=first, texts=texts)
    run.write("divide", ends=ends)


def item_result(item: BatchItem, found: Fitted | BayesdError) -> str:
    if isinstance(found, BayesdError):
        return ItemResult(error=library_problem(found)).model_dump_json()
    return ItemResult(fit=item.fit_id, **found._asdict()).model_dump_json()


def fit_chunk(run: Run) -> str:
    batch_id, first, turn_ends = run.job.parent, run.job.first, time.monotonic() + TURN_SECONDS
    variations = [parse(text, "variations") for text in run.variations(batch_id, first, run.job.stop)]
    for piece in read_batch(run, batch_id).fit(variations, run.monitor):
        text = ",".join(item_result(BatchItem(batch_id, k), found) for k, found in enumerate(piece, first))
        run.write("add_results", first=first, count=len(piece), text=text, budget=RESULT_BYTES, too_large=TOO_LARGE)
        first += len(piece)
        if time.monotonic() > turn_ends:
            break
    return "null"
