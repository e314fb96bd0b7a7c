"""One function for each kind of job: it loads the input, calls the library and says what to store."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import orjson

import bayesd
from worker import exports, posteriors
from worker.problems import Code, Problem, refusal
from worker.run import NoRoom, Run
from worker.specs import CheckSpec, DrawsSpec, FitSpec, MarginalLikelihoodSpec, SummarySpec


class Outcome(NamedTuple):
    """The JSON fields that a run adds to its job's record."""

    result: str | None = None
    draws: str | None = None
    error: str | None = None


def failure(problem: Problem) -> Outcome:
    return Outcome(error=problem.model_dump_json())


def check(run: Run) -> Outcome:
    return Outcome(bayesd.check(*posteriors.Request(run, run.job.id).arguments).model_dump_json())


def fit(run: Run) -> Outcome:
    request = posteriors.Request(run, run.job.id)
    posterior = bayesd.fit(*request.arguments, monitor=run.monitor, idle_cores=run.idle_cores)
    stored = posteriors.describe(run.job.id, posterior)
    posteriors.keep(run, stored.blob, posterior, request)
    return Outcome(posterior.report.model_dump_json(), msgspec.json.encode(stored).decode())


def summary(run: Run) -> Outcome:
    spec = SummarySpec.model_validate_json(run.input(run.job.id, "spec"))
    rows = posteriors.parent_posterior(run).summary(spec.vars or None, prob=spec.prob, interval=spec.interval)
    return Outcome(orjson.dumps({"summary": [row.model_dump() for row in rows]}).decode())


def draws(run: Run) -> Outcome:
    spec = DrawsSpec.model_validate_json(run.input(run.job.id, "spec"))
    chosen = posteriors.parent_posterior(run).draws(spec.vars or None)
    size, budget = chosen.values.size * exports.BYTES_PER_VALUE, run.config.draws_cache
    if size > budget:
        raise refusal(
            Code.LIMIT_EXCEEDED,
            f"These draws would take about {size:,} bytes as text, and the limit is {budget:,} "
            "(BAYESD_DRAWS_CACHE). Ask for them in parts with `vars`.",
        )
    chunks = exports.in_chunks(exports.WRITERS[spec.format](chosen.names, chosen.values))
    try:
        return Outcome(msgspec.json.encode(run.cache(run.job.id, run.claim.token, chunks)).decode())
    except NoRoom:
        raise refusal(Code.UNAVAILABLE, "The store has no room for this download just now.") from None


def marginal_likelihood(run: Run) -> Outcome:
    return Outcome(posteriors.parent_posterior(run).marginal_likelihood(monitor=run.monitor).model_dump_json())


HANDLERS: dict[str, Callable[[Run], Outcome]] = {
    CheckSpec.kind: check,
    FitSpec.kind: fit,
    SummarySpec.kind: summary,
    DrawsSpec.kind: draws,
    MarginalLikelihoodSpec.kind: marginal_likelihood,
}
