"""One request's dealings with the job system, on behalf of its owner."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from starlette.requests import Request

from app import metrics, orders
from app.bodies import read_body
from app.config import ApiConfig
from worker.client import JobClient
from worker.problems import Code, ProblemError, refusal
from worker.record import Job, Order, batch_item
from worker.specs import DatasetSpec, FitSpec, ModelSpec, Spec

Made = TypeVar("Made")


def no_such(kind: str) -> ProblemError:
    return refusal(Code.NOT_FOUND, f"You have no {kind} with this id. It may have been deleted, or have expired.")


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

    async def own(self, kind: str, job_id: str) -> Job:
        """The caller's fit, batch or dataset, once it has finished or the wait is over."""
        job = await self.jobs.wait(job_id, self.owner, self.deadline)
        if job is None or job.kind != kind or job.deleted:
            raise no_such(kind)
        return job

    async def fit(self, fit_id: str) -> Job:
        await self.materialise(fit_id)
        job = await self.own(FitSpec.kind, fit_id)
        self.state["fit_id"] = fit_id
        return job

    async def materialise(self, fit_id: str, restart: bool = False) -> None:
        """The item of a batch becomes a fit when it is first asked for."""
        if (item := batch_item(fit_id)) and (restart or not await self.jobs.read(fit_id, self.owner)):
            batch = await self.jobs.read(item.batch, self.owner)
            if batch and item.number < batch.items:
                order = Order(fit_id, FitSpec.kind, self.owner, "", 0, uses=batch.id)
                await self._start(order._replace(model_kind=batch.model_kind, title=batch.title), None)

    async def read(self, parse: Callable[[orders.Body], Made]) -> Made:
        body = await read_body(self.request, self.config)
        return parse(body) if len(body) <= orders.SMALL_BYTES else await asyncio.to_thread(parse, body)

    async def post(self, spec_type: type[ModelSpec]) -> tuple[Job, bool]:
        """The job that the body describes, and whether its result was already stored. A fault in it is raised."""
        order = await self.read(lambda body: orders.model_order(body, self.owner, spec_type))
        if spec_type is FitSpec:
            self.state["fit_id"] = order.id
        if order.uses:
            await self._require_dataset(order.uses)
        if stored := await self.start(order):
            return stored, True
        job_id = order.id
        del order  # A long poll must not hold on to the data.
        job = await self.outcome(job_id)
        if job.problem and job.problem.is_refusal:
            await self.jobs.disown(job)
            raise ProblemError(job.problem)
        return job, False

    async def _require_dataset(self, dataset_id: str) -> None:
        job = await self.jobs.read(dataset_id, self.owner)
        if job is None or job.kind != DatasetSpec.kind or job.status != "succeeded" or job.deleted:
            raise orders.invalid(no_such(DatasetSpec.kind).problem.detail, "dataset")

    async def start(self, order: Order) -> Job | None:
        """Start or join the job. Returns it only if it has already succeeded."""
        job = await self._look_up(order)
        if job and job.status == "succeeded":
            return job
        await self._start(order, job)
        return None

    async def outcome(self, job_id: str) -> Job:
        if job := await self.jobs.wait(job_id, self.owner, self.deadline):
            return job
        raise refusal(Code.CONFLICT, "The job or its dataset was deleted while this request waited for it.")

    async def analyse(self, fit_id: str, query: Spec) -> Job:
        return await self.answer(orders.analysis_order(fit_id, self.owner, query, self.config.analysis_seconds))

    async def answer(self, order: Order) -> Job:
        """A job on a fit's posterior that has succeeded, or the unfinished job that stands in its way."""
        fit_id = order.parent
        job = await self._look_up(order)
        if job and job.status == "succeeded":
            self.state["fit_id"] = fit_id
            return job
        await self.materialise(fit_id, restart=True)  # An item has no POST with which to restart its fit.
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
