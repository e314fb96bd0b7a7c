"""A lowered formula, and how new rows become its program's new data."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from bayesd.arrays import Floats
from bayesd.errors import InputError, suggestion
from bayesd.formula.computing import columns_in
from bayesd.formula.description import Description
from bayesd.formula.frame import Frame, Raw, is_column, nulls, raw_column, row_count
from bayesd.formula.groupings import Grouping
from bayesd.formula.program import ALWAYS, NOISE, ORDER, Program
from bayesd.formula.response import Response
from bayesd.formula.series import Series
from bayesd.formula.spec import PredictionOptions, Prior
from bayesd.language.data import Data, columns
from bayesd.posterior import Posterior
from bayesd.programs.posterior import ProgramPosterior
from bayesd.schemas.questions import PredictionRequest, Question
from bayesd.sources import Scenario, Source

CHANCES = "probability"
# The order of brms's summary, by how a name starts. The family's own parameters come after these.
LEADING = ("b_", "bs_", "bsp_", "sd_", "cor_", "sds_", "sdgp_", "lscale_")
TRAILING = ("Intercept", "simo_", "r_", "s_", "w_", "f_")


@dataclass(kw_only=True)
class FormulaSource(Source):
    described: Description
    program: Program
    response: Response
    groupings: list[Grouping]
    series: Series | None
    chances: str | None  # An expression for each row's probability of each category.

    @property
    def priors(self) -> list[Prior]:
        """One for each parameter that takes a prior, as `models/check` shows them."""
        return self.program.priors.rows

    @property
    def shown(self) -> list[str]:
        """The variables that a summary should hold by default, in brms's order."""

        def rank(name: str) -> int:
            starts = [*LEADING, None, *TRAILING]
            return next((k for k, start in enumerate(starts) if start and name.startswith(start)), len(LEADING))

        return sorted(self.program.shown, key=rank)

    def new_data(self, data: Data | None, horizon: int | None = None) -> dict[str, Any]:
        return self.scenario(PredictionRequest.model_construct(data=data, horizon=horizon)).data

    def scenario(self, question: Question) -> Scenario:
        if question.horizon is not None:
            raise InputError("A formula forecasts through its data: send the later rows in `data`.", field="horizon")
        options, given = _options(question), columns(question.data or {})
        fitted, names = self.program.frame, self.program.names
        is_mean = isinstance(question, PredictionRequest) and question.kind == "mean"
        included = self._included(options)
        found: dict[str, Any] = {names[g.switch]: 0.0 for g in self.groupings if g not in included}
        frame = self._new_rows(given, isinstance(question, PredictionRequest)) if given else None
        rows = (frame or fitted).rows
        if frame and self.series and options.autocorrelation:
            frame = self._with_skipped(self._with_history(frame, self.series), self.series)
        if frame:
            uses: set[Hashable] = {ALWAYS, *(grouping.title for grouping in included)}
            uses |= ({NOISE} if not is_mean else set()) | ({ORDER} if options.autocorrelation else set())
            found = self._inputs(frame, uses, options, question.seed) | found
        if self.series and not options.autocorrelation:
            found |= {names[self.series.row]: np.arange(1.0, rows + 1), names[self.series.past]: np.zeros(rows)}
        if not isinstance(question, PredictionRequest):  # A query may bring values of its own.
            own = {name: value for name, value in given.items() if name not in fitted.raw and name not in self.data}
            return Scenario(found | own)
        y, wanted, expressions = names[self.response.name], question.vars, {}
        if is_mean and self.chances and not wanted:
            expressions[CHANCES] = self.chances
            wanted = [y] * (self.described.family.outcomes == "ordinal")
        if frame and frame.rows > rows:
            chosen = [f"{y}[{k + 1}]" for k in range(rows)]
            wanted = [n for name in wanted or [y] for n in (chosen if name in (y, self.response.title) else [name])]
        return Scenario(found, wanted, expressions, titles={y: self.response.title})

    def _included(self, options: PredictionOptions) -> list[Grouping]:
        chosen = options.re_formula is None and options.group_effects
        if isinstance(chosen, bool):
            return self.groupings * chosen
        titles = [grouping.title for grouping in self.groupings]
        for name in (name for name in chosen if name not in titles):
            message = f"`{name}` is not a grouping of this model, which has {', '.join(titles) or 'none'}."
            raise InputError(message, field="options.group_effects")
        return [grouping for grouping in self.groupings if grouping.title in chosen]

    def _new_rows(self, given: dict[str, Any], needed: bool) -> Frame | None:
        """A single value stands for every row. Columns that are left out keep their fitted data, if those fit."""
        fitted = self.program.frame
        for name in (name for name in given if name not in fitted.known):
            if hint := suggestion(name, fitted.raw.keys() - given.keys()):
                raise InputError(f"The model reads no column `{name}`.{hint}", field=f"data.{name}")
        outcomes = set(self.described.response_columns())
        sent = {name: value for name, value in given.items() if name in fitted.raw}
        absent = [name for name in fitted.raw if name not in sent and name not in outcomes]
        if not sent and (absent or not needed):
            if not needed:
                return None
            raise InputError(f"The new data hold none of the model's columns: {', '.join(absent)}.", field="data")
        raw = {name: raw_column(value) for name, value in (sent or given).items() if is_column(value)}
        grouped = {name for g in self.groupings for node in g.membership.variables for name in columns_in(node)}
        rows = row_count(raw) if raw else fitted.rows if set(absent) - grouped else 1
        raw |= {name: raw_column([value] * rows) for name, value in sent.items() if name not in raw}
        if rows == fitted.rows:
            raw = {name: values for name, values in fitted.raw.items() if absent or name not in self._outcome} | raw
        return fitted.successor({name: raw[name] for name in raw if name in fitted.raw}, rows)

    @property
    def _outcome(self) -> list[str]:
        return [name for name in columns_in(self.response.node) if name in self.program.frame.raw]

    def _with_history(self, new: Frame, series: Series) -> Frame:
        """The new rows, followed by the fitted rows that lead up to them."""
        fitted = self.program.frame
        if not (earlier := series.history(fitted, new)).any():
            return new
        return self._followed(new, {name: values[earlier] for name, values in fitted.raw.items()})

    def _with_skipped(self, new: Frame, series: Series) -> Frame:
        """Followed by rows for the times that they skip, so that a forecast is as many steps ahead as it says."""
        after, times = series.skipped(self.program.frame, new)
        if not after.size:
            return new
        unknown = dict.fromkeys(self._outcome, raw_column([None] * after.size))
        return self._followed(new, {name: values[after] for name, values in new.raw.items()} | unknown | times)

    def _followed(self, new: Frame, more: dict[str, Raw]) -> Frame:
        raw: dict[str, Raw] = dict.fromkeys(self._outcome, raw_column([None] * new.rows)) | new.raw
        joined = {name: raw_column([*values.tolist(), *more[name].tolist()]) for name, values in raw.items()}
        return new.successor(joined, row_count(joined))

    def _inputs(self, frame: Frame, uses: set[Hashable], options: PredictionOptions, seed: int) -> dict[str, Any]:
        found, placed = {}, dict[str, Any]()
        for grouping in (grouping for grouping in self.groupings if grouping.title in uses):
            placed |= grouping.new_data(frame, options, seed)
        for mark, given in self.program.inputs.items():
            if mark == self.response.name:
                values = self._outcomes(frame)
            elif given.uses.isdisjoint(uses):  # It has no effect on the answer, so the user need not send it.
                values = given.idle(frame.rows)
            else:
                values = placed[mark] if mark in placed else given.recipe(frame)
            found[self.program.names[mark]] = values
        return found

    def _outcomes(self, frame: Frame) -> Floats:
        """Where the new rows have them. A series continues from those that it has."""
        values, seen = np.full(frame.rows, np.nan), np.ones(frame.rows, np.bool_)
        for name in self._outcome:
            seen &= ~nulls(frame.raw[name]) if name in frame.raw else False
        if seen.any():
            values[seen] = self.response.values(frame.subset(seen))
        return values


def formula_of(posterior: Posterior) -> FormulaSource:
    if not (isinstance(posterior, ProgramPosterior) and isinstance(posterior.source, FormulaSource)):
        raise InputError("Only a formula model has this result. For other models, write it as a query.")
    return posterior.source


def _options(question: Question) -> PredictionOptions:
    question.refuse_options(*(f"options.{name}" for name in question.options))
    try:
        return PredictionOptions.model_validate(question.options)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            message = f"Formulas have no option `{name}`. They have {', '.join(PredictionOptions.model_fields)}."
        else:
            message = f"The option `{name}` cannot be {fault['input']!r}. {fault['msg']}."
        raise InputError(message, field=f"options.{name}") from None
