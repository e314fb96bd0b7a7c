"""What the commands need of the place where a model runs: this process (local.py) or a service (remote.py)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

from bayesd.schemas.results import Diagnostics, ModelDescription, ModelReport, PriorPropriety, SummaryRow


class Report(ModelDescription):
    """A fit as `--json` prints it: the fields of the service's answer that do not depend on where or when it ran."""

    id: str | None = None
    status: Literal["succeeded"] = "succeeded"
    diagnostics: Diagnostics
    summary: list[SummaryRow]
    summary_complete: bool
    plots: list[str]
    propriety: list[PriorPropriety]


class Engine(Protocol):
    """Of one request. `fit` comes before the methods that read its draws."""

    def check(self) -> ModelReport: ...

    def fit(self, with_propriety: bool) -> Report: ...

    def summary(self, vars: Sequence[str] | None, prob: float, interval: Literal["eti", "hdi"]) -> list[SummaryRow]: ...

    def save_draws(self, path: Path, vars: Sequence[str] | None) -> None: ...

    def plot(self, kind: str, vars: Sequence[str] | None, format: Literal["svg", "png"]) -> bytes: ...
