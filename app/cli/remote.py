"""A request run by a service."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from app.cli.engines import Report
from app.cli.faults import Listing, Located
from app.cli.options import KEY_VARIABLE
from app.cli.request import Request
from bayesd.client import Client, RequestRefused
from bayesd.progress import Monitor, Progress
from bayesd.schemas.results import ModelReport, SummaryRow


class Remote:
    def __init__(self, request: Request, monitor: Monitor, url: str) -> None:
        self._client = Client(url, os.environ.get(KEY_VARIABLE), monitor=monitor)
        self._arguments = request.spec.model, request.data or None, request.spec.settings
        self._dataset = request.spec.dataset
        if file := request.file:
            monitor(Progress("uploading", 0))
            try:
                table = self._client.upload(file.content, **file.options.model_dump(exclude_defaults=True))
            except RequestRefused as error:
                raise Located(error.problem, Listing(file.name, None)) from None
            request.take_note(table)
            self._dataset = table.id

    def check(self) -> ModelReport:
        return self._client.check(*self._arguments, dataset=self._dataset)

    def fit(self, with_propriety: bool) -> Report:
        self._fit = self._client.fit(*self._arguments, dataset=self._dataset)
        return Report.model_validate(dict(self._fit))

    def summary(self, vars: Sequence[str] | None, prob: float, interval: Literal["eti", "hdi"]) -> list[SummaryRow]:
        return self._client.summary(self._fit, vars, prob, interval)

    def save_draws(self, path: Path, vars: Sequence[str] | None) -> None:
        self._client.save_draws(self._fit, path, vars)

    def plot(self, kind: str, vars: Sequence[str] | None, format: Literal["svg", "png"]) -> bytes:
        return self._client.plot(self._fit, kind, vars, format)
