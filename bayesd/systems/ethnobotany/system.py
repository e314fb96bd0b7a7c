"""A survey as a fit. Only the informants' weights are stored, and every index is computed from them when asked for."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from bayesd import limits
from bayesd.arrays import Floats, Integers
from bayesd.errors import LimitError
from bayesd.exact.marginals import Table
from bayesd.language.data import Data
from bayesd.language.variables import Variable, show
from bayesd.methods.job import FIRST_DRAWS, unmeasured
from bayesd.posterior import Plot
from bayesd.schemas.ethnobotany import Ethnobotany
from bayesd.systems.ethnobotany.bootstrap import Bootstrap, draw_weights
from bayesd.systems.ethnobotany.consensus import chances_of_truth, draw_truth
from bayesd.systems.ethnobotany.indices import Indices
from bayesd.systems.ethnobotany.shares import Share
from bayesd.systems.ethnobotany.survey import Matrix, Survey
from bayesd.systems.posterior import SystemPosterior
from bayesd.systems.system import Fitted, Quantity, System, held, refuse_settings, variable
from bayesd.systems.task import Task

FEW_INFORMANTS = 10


def _plot(kind: str) -> Plot:
    def draw(posterior: SystemPosterior, vars: Sequence[str] | None) -> Any:
        return getattr(import_module("bayesd.systems.ethnobotany.plots"), kind)(posterior, vars)

    return draw


class EthnobotanySystem(System):
    kind = "ethnobotany"
    plots: ClassVar[Mapping[str, Plot]] = {kind: _plot(kind) for kind in ("indices", "radial", "chord", "alluvial")}

    def __init__(self, request: Ethnobotany, data: Data) -> None:
        self.request, self.survey = request, Survey(request, data)
        self.data, self.notes, self.observed = self.survey.data, self.survey.notes, self.survey.uses
        self.shown = ["CI", "UV", "RFC", "RI", "CV", "ranks_first"] + ["truth"] * (request.consensus is not None)
        self._truth = chances_of_truth(self.survey, request.consensus) if request.consensus else None

    @cached_property
    def indices(self) -> Indices:
        return Indices(self.survey)

    def check(self, task: Task) -> str:
        settings, informants = task.settings, len(self.survey.informants)
        refuse_settings(settings, self.kind, "prior_only", "init", "target_accept")
        if settings.method != "exact":
            refuse_settings(settings, self.kind, "method")
        if (draws := settings.draws or FIRST_DRAWS) > (most := limits.DRAW_VALUES // (informants * settings.chains)):
            raise LimitError(
                f"{settings.chains} chains of {draws:,} weights for {informants:,} informants are past the limit of"
                f" {limits.DRAW_VALUES:,} values. Set `draws` to at most {most:,}.",
                field="settings.draws",
            )
        return "exact"

    def fit(self, task: Task) -> Fitted:
        method, survey = self.check(task), self.survey
        wanted = task.settings.draws or FIRST_DRAWS
        draws = task.replay["state"]["draws"] if task.replay else wanted
        weights = draw_weights(len(survey.informants), draws, self.request.resample_size, task)
        made = weights.shape[-1]
        late = [f"Time ran out after {made:,} of {wanted:,} draws in each chain. Raise `max_seconds`."] * (
            made < wanted
        )
        details: dict[str, Any] = {
            "informants": len(survey.informants),
            "use_reports": int(self.indices.ur.sum()),
            "indices": self.indices.rows(),
        }
        if self._truth is not None:
            tables = self._truth.reshape(len(survey.species), len(survey.uses), -1).tolist()
            details["consensus"] = {
                show(species): dict(zip(survey.uses, table, strict=True))
                for species, table in zip(survey.species, tables, strict=True)
            }
        return Fitted(method, {"weight": weights}, unmeasured(late), details, {"draws": made}, self._cautions())

    def _cautions(self) -> list[str]:
        survey, reports, informants = self.survey, self.indices.reports.ravel(), len(self.survey.informants)
        notes = []
        if (unanimous := np.flatnonzero((reports == 0) | (reports == informants))).size:
            example = variable("", survey.species, survey.uses).element_name(int(unanimous[0]))[1:-1]
            notes.append(
                f"All informants agree on {unanimous.size:,} of the {reports.size:,} pairs of a species and a use, such"
                f" as `{example}`. The bootstrap gives those no uncertainty, but agreement among {informants:,}"
                " does not prove that everyone agrees."
            )
        if informants < FEW_INFORMANTS:
            notes.append(
                f"With N = {informants}, the intervals are too narrow: they allow only answers that were given."
            )
        return notes

    def quantities(self, posterior: SystemPosterior) -> list[Quantity]:
        survey, indices, weights = self.survey, self.indices, posterior.stored["weight"]
        informants, resampled = len(survey.informants), self.request.resample_size is not None
        bootstrap = Bootstrap(survey, indices, weights, self.request.resample_size)

        def drawn(result: Variable, values: Callable[[Integers], Floats], **known: Any) -> Quantity:
            return Quantity(result, lambda offsets: values(offsets).reshape(-1, *weights.shape[1:]), **known)

        def mean_of(rows: Matrix) -> dict[str, Any]:
            """What is known exactly of the weighted means of a matrix's rows."""
            if resampled or rows.data.max(initial=0) > 1:
                return {"moments": lambda offsets: bootstrap.moments(rows[offsets])}
            return {"marginals": lambda offsets: Share(rows[offsets].sum(axis=1), informants)}

        def fidelity(offsets: Integers) -> Share:
            return Share(indices.reports.ravel()[offsets], indices.fc[offsets // len(survey.uses)], 100)

        species, pairs = [survey.species], [survey.species, survey.uses]
        found = [
            drawn(variable("CI", *species), bootstrap.ci, **mean_of(survey.uses_given)),
            drawn(variable("UV", *species), bootstrap.ci, **mean_of(survey.uses_given)),
            drawn(variable("RFC", *species), bootstrap.rfc, **mean_of(survey.citations)),
            drawn(variable("RI", *species), bootstrap.ri),
            drawn(variable("CV", *species), bootstrap.cv),
            drawn(variable("ranks_first", *species), bootstrap.ranks_first),
            drawn(variable("FL", *pairs), bootstrap.fl, marginals=None if resampled else fidelity),
            drawn(variable("mean_use", *pairs), bootstrap.mean_use, **mean_of(survey.answers)),
            held(variable("weight", survey.informants), weights, **mean_of(sparse.eye_array(informants, format="csr"))),
        ]
        if (chances := self._truth) is not None:
            seed, answers = posterior.recipe["seed"], np.arange(chances.shape[1], dtype=np.float64)
            truth = drawn(
                variable("truth", *pairs),
                lambda offsets: draw_truth(chances, offsets, seed, weights[0].size),
                marginals=lambda offsets: Table(answers, chances[offsets]),
            )
            found.append(truth)
        return found
