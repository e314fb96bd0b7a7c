"""Judging Markov chains, on the user's own variables."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bayesd.analysis.summary import Statistics, measure
from bayesd.analysis.verdict import diagnose
from bayesd.arrays import Floats
from bayesd.engines.kept import SEPARATE
from bayesd.ir.expr import Array
from bayesd.labels.alignment import Labelling
from bayesd.labels.symmetry import Symmetry, find_symmetries, may_have_labels
from bayesd.methods.job import Job, unmeasured
from bayesd.schemas.results import Diagnostics


class Convergence:
    """Points are (dimension, chains, draws). `variables` maps (dimension, n) to the sampled variables.

    Exchangeable components are relabelled first, in the rows that `measure` returns. `notes` then says so.
    """

    def __init__(self, job: Job, variables: Callable[[Floats], Mapping[Array, Floats]]) -> None:
        self._job, self._variables = job, variables
        self._last: tuple[tuple[int, ...], Floats, Floats, Statistics] | None = None
        self._symmetries: list[Symmetry] | None = None if may_have_labels(job.model) else []
        self.notes: list[str] = []

    def judge(self, points: Floats, margin: bool) -> bool:
        return self.diagnose(self.measure(points)[1], 0, [], margin).reliable

    def measure(self, points: Floats) -> tuple[Floats, Statistics]:
        """The stored rows, and the statistics of those that are judged. The last look is usually the final one."""
        layout, ends = self._job.layout, points[:, :, [0, -1]]
        if self._last is None or self._last[0] != points.shape or not np.array_equal(self._last[1], ends):
            self._last = None  # Free its memory first.
            dimension, chains, draws = points.shape
            rows = layout.pack(self._variables(points.reshape(dimension, chains * draws)), chains * draws)
            self._relabel(rows)
            values, judged = rows.reshape(-1, chains, draws), layout.judged
            circular = layout.circular(layout.stored)[judged]
            statistics = measure(values if judged.all() else values[judged], circular, monitor=self._job.monitor)
            self._last = points.shape, ends, values, statistics
        return self._last[2:]

    def _relabel(self, rows: Floats) -> None:
        job = self._job
        if self._symmetries is None:
            self._symmetries = find_symmetries(job.model, job.layout, rows, job.monitor)
        if self._symmetries:
            labelling = Labelling(self._symmetries, job.layout, rows, job.monitor)
            labelling.relabel(rows)
            self.notes = labelling.notes

    def diagnose(
        self, statistics: Statistics, divergences: int, problems: Sequence[str], margin: bool = False
    ) -> Diagnostics:
        layout = self._job.layout
        if self.notes:  # The engine saw the draws before they were relabelled. R-hat shows any modes that remain.
            problems = [problem for problem in problems if problem != SEPARATE]
        rows = np.flatnonzero(layout.judged)
        if not rows.size:
            return unmeasured(list(problems))
        return diagnose(lambda k: layout.name_of(int(rows[k])), statistics, divergences, problems, margin)
