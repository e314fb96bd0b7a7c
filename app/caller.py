"""One request's dealings with the job system, on behalf of its owner."""

import asyncio
import time

from starlette.requests import Request

from app import metrics, orders
from app.bodies import read_body
from app.config import ApiConfig
from worker.client import JobClient
from worker.problems import Code, ProblemError, refusal
from worker.record import Job, Order
from worker.specs import FitSpec, ModelSpec, Spec


def no_such_fit() -> ProblemError:
    return refusal(Code.NOT_FOUND, "You have no fit with this id. It may have been deleted, or have expired.")


def unless_failed(job: Job) -> Job:
    if job.problem:
        raise ProblemError(job.problem)
    if job.status == "cancelled":
        raise refusal(Code.CONFLICT, "The work was cancelled. Send the request again to restart it.")
    return job


class Caller:
    def __init__(self, request: Request, wait: float = 0) -> None:
        self.request, self.state = request, request.scope["state"]
        self.jobs: JobClient = self.state["jobs"]
        self.config: ApiConfig = self.state["config"]
        self.owner: str = self.state["owner"]
        self.deadline = time.monotonic() + wait

    async def fit(self, fit_id: str) -> Job:
        """The caller's fit, once it has finished or the wait is over."""
        job = await self.jobs.wait(fit_id, self.owner, self.deadline)
        if job is None or job.kind != FitSpec.kind:
            raise no_such_fit()
        self.state["fit_id"] = fit_id
        return job

    async def post(self, spec_type: type[ModelSpec]) -> tuple[Job, bool]:
        """The job that the body describes, and whether its result was already stored."""
        body = await read_body(self.request, self.config)
        if len(body) <= orders.SMALL_BYTES:
            order = orders.model_order(body, self.owner, spec_type)
        else:
            order = await asyncio.to_thread(orders.model_order, body, self.owner, spec_type)
        if spec_type is FitSpec:
            self.state["fit_id"] = order.id
        job = await self._look_up(order)
        if job and job.status == "succeeded":
            return job, True
        await self._start(order, job)
        job_id = order.id
        del body, order  # A long poll must not hold on to the data.
        if job := await self.jobs.wait(job_id, self.owner, self.deadline):
            return job, False
        raise refusal(Code.CONFLICT, "The fit was deleted while this request waited for it.")

    async def analyse(self, fit_id: str, query: Spec) -> Job:
        """A job on a fit's posterior that has succeeded, or the unfinished job that stands in its way."""
        order = orders.analysis_order(fit_id, self.owner, query, self.config.analysis_seconds)
        job = await self._look_up(order)
        if job and job.status == "succeeded":
            self.state["fit_id"] = fit_id
            return job
        while True:
            fit = await self.fit(fit_id)
            if not fit.finished:
                return fit
            if fit.status != "succeeded":
                raise refusal(Code.CONFLICT, f"The fit has no posterior: its status is {fit.status}.")
            await self._start(order, job)
            if job := await self.jobs.wait(order.id, self.owner, self.deadline):
                return unless_failed(job)
            # The job went with its fit, or with the fit's old draws.

    async def _look_up(self, order: Order) -> Job | None:
        job = await self.jobs.read(order.id, self.owner)
        outcome = "miss" if job is None or job.told else "hit" if job.status == "succeeded" else "joined"
        metrics.lookups.labels(order.kind, outcome).inc()
        return job

    async def _start(self, order: Order, existing: Job | None) -> None:
        if existing is None or existing.told:
            await self.jobs.submit(order, self.state["request_id"])
