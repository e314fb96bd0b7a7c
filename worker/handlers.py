"""One function for each kind of job: it loads the input, calls the library and says what to store."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import pyarrow
import structlog
from redis import OutOfMemoryError

import bayesd
from bayesd import tables
from bayesd.errors import BayesdError, LimitError
from worker import batches, posteriors, problems
from worker.analyses import ANALYSES
from worker.config import MIB
from worker.inputs import Request
from worker.problems import Code, Problem, refusal
from worker.run import Run, Stale
from worker.specs import BatchSpec, CheckSpec, DatasetSpec, FitSpec

LARGEST_TABLE = 500 * MIB  # Redis holds no value above 512 MiB.

log = structlog.get_logger()


class Outcome(NamedTuple):
    """The JSON fields that a run adds to its job's record."""

    result: str | None = None
    draws: str | None = None
    error: str | None = None


def failure(problem: Problem) -> Outcome:
    return Outcome(error=problem.model_dump_json())


def check(run: Run) -> Outcome:
    return Outcome(bayesd.check(*Request(run, run.job.id).arguments).model_dump_json())


def fit(run: Run) -> Outcome:
    request = Request(run, run.job.id)
    posterior = bayesd.fit(*request.arguments, monitor=run.monitor, idle_cores=run.idle_cores)
    stored = posteriors.describe(run.job.id, posterior)
    posteriors.keep(run, stored.blob, posterior, request)
    return Outcome(posteriors.report_json(posterior), msgspec.json.encode(stored).decode())


def dataset(run: Run) -> Outcome:
    pyarrow.set_cpu_count(1 + run.idle_cores())
    table = tables.read_table(run.file(), run.spec(DatasetSpec))
    stored = table.to_bytes()
    if len(stored) > LARGEST_TABLE:
        raise LimitError(f"Once read, the table is past the limit of {LARGEST_TABLE:,} bytes. Leave out some columns.")
    try:
        run.store.call_with_large(stored, "keep_table", run=run.claim)
    except OutOfMemoryError:
        raise refusal(Code.UNAVAILABLE, "The store has no room for this table just now.") from None
    return Outcome(table.describe().model_dump_json())


def answering(handler: Callable[[Run], str | None]) -> Callable[[Run], Outcome]:
    return lambda run: Outcome(handler(run))


HANDLERS: dict[str, Callable[[Run], Outcome]] = {
    CheckSpec.kind: check,
    FitSpec.kind: fit,
    DatasetSpec.kind: dataset,
    BatchSpec.kind: answering(batches.divide),
    "chunk": answering(batches.fit_chunk),
    **{kind: answering(analysis) for kind, analysis in ANALYSES.items()},
}


def attempt(run: Run) -> Outcome:
    try:
        return HANDLERS[run.job.kind](run)
    except Stale:
        return Outcome()
    except BayesdError as error:
        return failure(problems.library_problem(error))
    except problems.ProblemError as error:
        return failure(error.problem)
    except MemoryError:  # Uncaught, it would stop the whole Celery worker.
        return failure(problems.out_of_memory("the machine would give it"))
    except Exception:
        log.exception("run crashed")
        return failure(problems.INTERNAL)
