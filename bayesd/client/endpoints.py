"""The client: fits, batches, datasets and the state of the service."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import httpx

from bayesd.client import events
from bayesd.client.analyses import Analyses, AnyFit, fit_path, id_of, segment
from bayesd.client.bodies import Model, model_body
from bayesd.client.connection import WATCHED_POLL, Call, Connection, Record
from bayesd.client.errors import ClientError, error_for
from bayesd.progress import Monitor, Progress
from bayesd.schemas.problems import Code, problem
from bayesd.schemas.resources import (
    Batch,
    Dataset,
    Fit,
    FitList,
    FitOverview,
    Health,
    Pending,
    PendingDataset,
    StoredRequest,
    Templates,
)
from bayesd.schemas.results import ModelReport
from bayesd.settings import Settings
from bayesd.templates import TemplateDescription

Job = TypeVar("Job", Fit, Batch)
AnySettings = Settings | Mapping[str, Any] | None
AnyDataset = Dataset | str | None

COLLECTIONS = {Fit: "/v1/fits", Batch: "/v1/batches", Dataset: "/v1/datasets"}
CANCEL_PATIENCE = 2.0


class Client(Analyses):
    """A connection to one bayesd service, which threads may share.

    `timeout` bounds the seconds that a call waits for a result, and `patience` those that it spends on retries while
    the service is busy or away. `monitor` hears of the progress of every call that has to wait.
    """

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: str | None = None,
        *,
        timeout: float | None = None,
        patience: float = 60,
        monitor: Monitor | None = None,
    ) -> None:
        self._connection, self._monitor = Connection(url, key, timeout, patience), monitor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def fit(
        self,
        model: Model,
        data: Any = None,
        settings: AnySettings = None,
        monitor: Monitor | None = None,
        *,
        dataset: AnyDataset = None,
    ) -> Fit:
        """A fit that has succeeded. Ctrl-C, or an exception from the monitor, cancels it if this call started it."""
        return self._run(Fit, _request(model, data, settings, dataset), monitor)

    def start_fit(
        self, model: Model, data: Any = None, settings: AnySettings = None, *, dataset: AnyDataset = None
    ) -> Fit:
        """A fit as it stands, without waiting."""
        return self._now(
            Fit, Call("POST", COLLECTIONS[Fit], content=_request(model, data, settings, dataset)).waiting(0)
        )

    def wait(self, fit: AnyFit, monitor: Monitor | None = None) -> Fit:
        """The fit, once it has succeeded."""
        return _succeeded(self._finished(Fit, id_of(fit), monitor))

    def get_fit(self, fit: AnyFit) -> Fit:
        """The fit as it stands, whatever its status."""
        return self._now(Fit, Call("GET", fit_path(fit)).waiting(0))

    def get_request(self, fit: AnyFit) -> StoredRequest:
        """The model, dataset and settings that made the fit."""
        return self._now(StoredRequest, Call("GET", f"{fit_path(fit)}/request"))

    def fits(self) -> Iterator[FitOverview]:
        """The caller's fits, newest first."""
        cursor: str | None = ""
        while cursor is not None:
            page: FitList = self._now(FitList, Call("GET", COLLECTIONS[Fit], {"cursor": cursor, "limit": 200}))
            yield from page.fits
            cursor = page.next_cursor

    def events(self, fit: AnyFit) -> Iterator[Pending]:
        """Each step of progress, and last the finished `Fit`."""
        return events.follow(self._connection, fit_path(fit, "/events"))

    def cancel_fit(self, fit: AnyFit) -> Fit:
        return self._now(Fit, Call("POST", fit_path(fit, "/cancel")))

    def delete_fit(self, fit: AnyFit) -> None:
        self._delete(fit_path(fit))

    def check(
        self, model: Model, data: Any = None, settings: AnySettings = None, *, dataset: AnyDataset = None
    ) -> ModelReport:
        """Whatever can be known of a fit without sampling."""
        return self._result(
            ModelReport, Call("POST", "/v1/models/check", content=_request(model, data, settings, dataset))
        )

    def templates(self) -> list[TemplateDescription]:
        return self._now(Templates, Call("GET", "/v1/templates")).templates

    def batch(
        self,
        model: Model,
        variations: Iterable[Any],
        data: Any = None,
        settings: AnySettings = None,
        monitor: Monitor | None = None,
        *,
        dataset: AnyDataset = None,
        expressions: Mapping[str, str] | None = None,
    ) -> Batch:
        """One model over many variations of its data. An item that fails has an `error`, and raises nothing."""
        content = _request(model, data, settings, dataset, variations=variations, expressions=expressions)
        return self._run(Batch, content, monitor)

    def get_batch(self, batch: Batch | str) -> Batch:
        return self._now(Batch, Call("GET", _path(Batch, batch)).waiting(0))

    def cancel_batch(self, batch: Batch | str) -> Batch:
        return self._now(Batch, Call("POST", f"{_path(Batch, batch)}/cancel"))

    def delete_batch(self, batch: Batch | str) -> None:
        self._delete(_path(Batch, batch))

    def upload(self, file: str | PathLike[str] | bytes | IO[bytes], **options: Any) -> Dataset:
        """A table from a path, bytes or a binary file. `options` are the fields of `TableOptions`."""
        if isinstance(file, str | PathLike):
            file = Path(file).read_bytes()
        content = file if isinstance(file, bytes) else file.read()
        call = Call("POST", COLLECTIONS[Dataset], options, content, {"Content-Type": "application/octet-stream"})

        def read(response: httpx.Response) -> Dataset | PendingDataset:
            if response.status_code == 202:
                return self._connection.record(PendingDataset, response)
            return self._connection.record(Dataset, response)

        found = self._connection.send(call.waiting(WATCHED_POLL), read)
        return found if isinstance(found, Dataset) else self.get_dataset(found.id)

    def get_dataset(self, dataset: Dataset | str) -> Dataset:
        return self._result(Dataset, Call("GET", _path(Dataset, dataset)))

    def delete_dataset(self, dataset: Dataset | str) -> None:
        self._delete(_path(Dataset, dataset))

    def is_alive(self) -> bool:
        """Whether the API answers, at the first attempt."""
        return self._answers("/healthz")

    def is_ready(self) -> bool:
        """Whether Redis and a warm worker answer too."""
        return self._answers("/readyz")

    def metrics(self) -> str:
        """Prometheus text. A service with keys gives it only to its metrics key."""
        return self._connection.send(Call("GET", "/metrics"), httpx.Response.read).decode()

    def _now(self, kind: type[Record], call: Call, patience: float | None = None) -> Record:
        return self._connection.send(call, partial(self._connection.record, kind), patience)

    def _delete(self, path: str) -> None:
        self._connection.send(Call("DELETE", path), httpx.Response.read)

    def _answers(self, path: str) -> bool:
        with contextlib.suppress(ClientError):
            return self._now(Health, Call("GET", path), patience=0).status == "ok"
        return False

    def _run(self, kind: type[Job], content: bytes, monitor: Monitor | None) -> Job:
        """The request is posted once and then followed by its id, since another post would undo a cancellation."""
        monitor, deadline = monitor or self._monitor, self._connection.deadline()
        post, job = Call("POST", COLLECTIONS[kind], content=content), None
        try:
            job = self._now(kind, post.waiting(WATCHED_POLL))  # Briefly, to learn the id that a cancellation needs.
            if job.status in ("queued", "running"):
                if monitor:
                    monitor(Progress(job.progress.phase, job.progress.fraction))
                return _succeeded(self._finished(kind, job.id, monitor, deadline))
            return _succeeded(job)
        except ClientError:
            raise
        except BaseException as interruption:
            self._abandon(kind, post, job, interruption)
            raise

    def _abandon(self, kind: type[Job], post: Call, job: Job | None, interruption: BaseException) -> None:
        try:
            job = job or self._now(kind, post.waiting(0), patience=0)  # The first post may have arrived.
            path = _path(kind, job)
            if job.joined:
                interruption.add_note(f"{path} goes on, since another request started it.")
            elif self._now(kind, Call("POST", f"{path}/cancel"), CANCEL_PATIENCE).status == "cancelled":
                interruption.add_note(f"{path} was cancelled.")
        except ClientError as error:
            interruption.add_note(f"The work could not be cancelled, and may go on. {error}")

    def _finished(self, kind: type[Job], job_id: str, monitor: Monitor | None, deadline: float | None = None) -> Job:
        read = partial(self._connection.record, kind)
        return self._connection.result(Call("GET", _path(kind, job_id)), read, monitor or self._monitor, deadline)


def _request(model: Model, data: Any, settings: AnySettings, dataset: AnyDataset, **fields: Any) -> bytes:
    return model_body(model, data, settings=settings, dataset=None if dataset is None else id_of(dataset), **fields)


def _path(kind: type[Fit | Batch | Dataset], resource: Fit | Batch | Dataset | str) -> str:
    return f"{COLLECTIONS[kind]}/{segment(id_of(resource))}"


def _succeeded(job: Job) -> Job:
    if job.status != "succeeded":
        cancelled = problem(Code.CONFLICT, "The work was cancelled. Send the request again to restart it.")
        raise error_for(job.error or cancelled)
    return job
