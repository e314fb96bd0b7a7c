"""A request run in this process."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import bayesd
from app.cli.engines import Report
from app.cli.faults import Listing, Located
from app.cli.request import Request
from bayesd import tables
from bayesd.errors import BayesdError
from bayesd.progress import Monitor, Progress
from bayesd.requests import Program, check_without_data, overlay
from bayesd.schemas.results import ModelReport, SummaryRow


class Local:
    def __init__(self, request: Request, monitor: Monitor) -> None:
        self._spec, self._monitor = request.spec, monitor
        self._data: dict[str, Any] = request.data
        if file := request.file:
            monitor(Progress("reading", 0))
            try:
                table = tables.read_table(file.content, file.options)
            except BayesdError as error:
                raise Located(error, Listing(file.name, None)) from None
            request.take_note(table.describe())
            self._data = overlay(table.columns, request.data)
        if isinstance(self._spec.model, Program):
            check_without_data(self._spec.model)  # A slip in the syntax need not wait for the compiler to load.
        monitor(Progress("loading", 0))

    def check(self) -> ModelReport:
        return bayesd.check(self._spec.model, self._data, self._spec.settings)

    def fit(self, with_propriety: bool) -> Report:
        from bayesd.programs.posterior import ProgramPosterior
        from bayesd.propriety.priors import propriety

        spec, others = self._spec, (os.cpu_count() or 1) - 1
        self._posterior = found = bayesd.fit(spec.model, self._data, spec.settings, self._monitor, None, lambda: others)
        priors = propriety(found.model) if with_propriety and isinstance(found, ProgramPosterior) else []
        return Report.model_validate(dict(found.report) | {"propriety": priors})

    def summary(self, vars: Sequence[str] | None, prob: float, interval: Literal["eti", "hdi"]) -> list[SummaryRow]:
        return self._posterior.summary(vars, prob, interval)

    def save_draws(self, path: Path, vars: Sequence[str] | None) -> None:
        self._posterior.save_draws(path, vars)

    def plot(self, kind: str, vars: Sequence[str] | None, format: Literal["svg", "png"]) -> bytes:
        return self._posterior.plot(kind, vars, format)
