"""The jobs that put a question to a finished fit, or compare several."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec
import orjson
from pydantic import BaseModel

from bayesd import exports, plots
from bayesd.answers import comparison
from bayesd.exports.files import CHUNK_BYTES
from bayesd.formula.effects import conditional_effects
from bayesd.formula.explained import r_squared
from bayesd.formula.spec import EffectsRequest
from bayesd.schemas.assessments import Comparable
from bayesd.schemas.questions import PredictionRequest, QueryRequest, Question
from worker import specs
from worker.inputs import parse
from worker.posteriors import parent_posterior
from worker.problems import Code, refusal
from worker.run import NoRoom, Run

Asked = TypeVar("Asked", bound=Question)


def in_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for piece in pieces:
        pending += piece
        while len(pending) >= CHUNK_BYTES:
            yield bytes(pending[:CHUNK_BYTES])
            del pending[:CHUNK_BYTES]
    if pending:
        yield bytes(pending)


def download(run: Run, pieces: Iterable[bytes]) -> str:
    """An answer that may be large goes to the cache, and the job's record says only where."""
    try:
        return msgspec.json.encode(run.cache(run.job.id, run.claim.token, in_chunks(pieces))).decode()
    except NoRoom:
        raise refusal(Code.UNAVAILABLE, "The store has no room for this download just now.") from None


def as_download(run: Run, answer: BaseModel) -> str:
    return download(run, [answer.model_dump_json().encode()])


def with_data(run: Run, kind: type[Asked]) -> Asked:
    return run.spec(kind).model_copy(update={"data": parse(run.input("data") or b"null")})


def summary(run: Run) -> str:
    spec = run.spec(specs.SummarySpec)
    rows = parent_posterior(run).summary(spec.vars or None, prob=spec.prob, interval=spec.interval)
    return orjson.dumps({"summary": [row.model_dump() for row in rows]}).decode()


def draws(run: Run) -> str:
    spec = run.spec(specs.DrawsSpec)
    posterior, budget = parent_posterior(run), run.config.draws_cache
    elements = sum(part.offsets.size for part in posterior.select(spec.vars))
    size = elements * math.prod(posterior.values.shape[1:]) * exports.BYTES_PER_VALUE[spec.format]
    if size > budget:
        raise refusal(
            Code.LIMIT_EXCEEDED,
            f"These draws would take about {size:,} bytes as {spec.format}, and the limit is {budget:,} "
            "(BAYESD_DRAWS_CACHE). Ask for them in parts with `vars`.",
        )
    return download(run, exports.export(posterior, spec.format, spec.vars, run.monitor))


def plot(run: Run) -> str:
    spec = run.spec(specs.PlotSpec)
    return download(run, [plots.plot(parent_posterior(run), spec.plot, spec.vars or None, spec.format, run.monitor)])


def probability(run: Run) -> str:
    spec = run.spec(specs.ProbabilitySpec)
    return parent_posterior(run).probability(spec.var, spec.lower, spec.upper).model_dump_json()


def find_mode(run: Run) -> str:
    return parent_posterior(run).mode(run.monitor, run.spec(specs.ModeSpec).prob).model_dump_json()


def marginal_likelihood(run: Run) -> str:
    return parent_posterior(run).marginal_likelihood(run.monitor).model_dump_json()


def leave_one_out(run: Run) -> str:
    return parent_posterior(run).loo(run.monitor).model_dump_json()


def power_scale(run: Run) -> str:
    chosen = run.spec(specs.SensitivitySpec).vars or None
    return parent_posterior(run).sensitivity(run.monitor, chosen).model_dump_json()


def explained(run: Run) -> str:
    return r_squared(parent_posterior(run), run.spec(specs.RSquaredSpec), run.monitor).model_dump_json()


def query(run: Run) -> str:
    return as_download(run, parent_posterior(run).query(with_data(run, QueryRequest), run.monitor))


def predict(run: Run) -> str:
    return as_download(run, parent_posterior(run).predict(with_data(run, PredictionRequest), run.monitor))


def effects(run: Run) -> str:
    return as_download(run, conditional_effects(parent_posterior(run), run.spec(EffectsRequest), run.monitor))


def comparable(run: Run) -> str:
    evidence = run.spec(specs.ComparableSpec).evidence
    return parent_posterior(run).comparable(run.monitor, evidence).model_dump_json()


def compare(run: Run) -> str:
    spec, records = run.spec(specs.ComparisonSpec), []
    for job in map(run.store.job, spec.records):
        if job is None or not job.result:
            raise refusal(Code.CONFLICT, "A fit was deleted or drawn again meanwhile. Send the request again.")
        records.append(Comparable.model_validate_json(job.result))
    return comparison.compare(records, spec.fits, spec.prior_probabilities).model_dump_json()


ANALYSES: dict[str, Callable[[Run], str]] = {
    specs.SummarySpec.kind: summary,
    specs.DrawsSpec.kind: draws,
    specs.PlotSpec.kind: plot,
    specs.ProbabilitySpec.kind: probability,
    specs.ModeSpec.kind: find_mode,
    specs.MarginalLikelihoodSpec.kind: marginal_likelihood,
    specs.LooSpec.kind: leave_one_out,
    specs.SensitivitySpec.kind: power_scale,
    specs.RSquaredSpec.kind: explained,
    specs.QUESTIONS[QueryRequest]: query,
    specs.QUESTIONS[PredictionRequest]: predict,
    specs.QUESTIONS[EffectsRequest]: effects,
    specs.ComparableSpec.kind: comparable,
    specs.ComparisonSpec.kind: compare,
}
