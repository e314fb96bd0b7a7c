"""A lowered template, and how the user's new rows become its program's new data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesd.columns import Columns
from bayesd.errors import InputError, listed, suggestion
from bayesd.language.data import NESTED, Data, columns
from bayesd.language.variables import show
from bayesd.schemas.questions import PredictionRequest, Question
from bayesd.sources import Scenario, Source


@dataclass(kw_only=True)
class TemplateSource(Source):
    table: Columns
    inputs: dict[str, str | list[str]]  # Each of the program's data that is a column, or a matrix of columns.
    observed: str  # The input that is modelled.
    is_series: bool
    fixed_labels: str | None = None  # A column that can take no new label.

    def _columns(self, name: str) -> list[str]:
        own = self.inputs[name]
        return [own] if isinstance(own, str) else own

    def new_data(self, data: Data | None, horizon: int | None = None) -> dict[str, Any]:
        if horizon is not None and not self.is_series:
            raise InputError("This template is not a time series. Send new rows in `data`.", field="horizon")
        new = Columns(data or {})
        others = {name: value for name, value in new.given.items() if name not in self.table.used}
        for name in others:
            hint = "" if name in self.table.given else suggestion(name, self.table.used.keys() - new.given.keys())
            if hint:
                raise InputError(f"The model reads no column `{name}`.{hint}", field=f"data.{name}")
        # A query may read other names, but they must not reach the program's own data.
        others = {name: value for name, value in others.items() if name not in self.data}
        if len(others) == len(new.given) and horizon is None:
            return others
        if new.given and new.given.keys().isdisjoint(self.table.used) and not others:
            raise self._no_column()
        return others | (self._later_rows(new, horizon or 0) if self.is_series else self._other_rows(new))

    def _no_column(self) -> InputError:
        names = listed(self.table.used, 12)
        return InputError(f"The new data hold none of the model's columns, which are {names}.", field="data")

    def _other_rows(self, new: Columns) -> dict[str, Any]:
        """A column that is left out keeps its fitted values, and a single value stands for every row."""
        sent = {name: new.given[name] for name in self.table.used if name in new.given}
        lengths = {name: len(value) for name, value in sent.items() if isinstance(value, NESTED)}
        kept = [name for name in self.table.used if name not in sent and name not in self._columns(self.observed)]
        lengths |= dict.fromkeys(kept, self.table.rows)
        rows = next(iter(lengths.values()), 1)
        for name in (name for name, length in lengths.items() if length != rows):
            fault = "is missing from the new data" if name in kept else f"has {lengths[name]:,} rows, not {rows:,}"
            raise InputError(f"`{name}` {fault}.", field=f"data.{name}")
        for name, value in sent.items():
            new.given[name] = value if name in lengths else [value] * rows
            new.take(name, "data", labels=name == self.inputs.get("group"))
            if name not in self._columns(self.observed):
                new.insist_on_values(name)
            if name == self.fixed_labels and (unseen := set(new.labels(name)) - set(self.table.labels(name))):
                raise InputError(f"`{name}` had no label `{show(min(unseen))}` in the fit.", field=f"data.{name}")
        found = {}
        for name, own in self.inputs.items():
            if not sent.keys().isdisjoint(self._columns(name)):
                values = [(new if column in sent else self.table).column(column) for column in self._columns(name)]
                found[name] = values[0] if isinstance(own, str) else np.column_stack(values)
        return found

    def _later_rows(self, new: Columns, horizon: int) -> dict[str, Any]:
        """New rows follow the fitted ones. The horizon starts after the last that holds the response."""
        sent = {name: new.values(name) for name in self.table.used if name in new.given}
        responses = self._columns(self.observed)
        seen = max((len(values) for name, values in sent.items() if name in responses), default=0)
        rows = seen + horizon if horizon else max(map(len, sent.values()))
        found: dict[str, Any] = {"T": self.table.rows + rows}
        for name, own in self.inputs.items():
            if name == self.observed and not seen:
                continue
            extended = []
            for column in self._columns(name):
                values = sent.get(column, np.zeros(0))
                if column not in responses and (len(values) not in (0, seen, rows) or np.isnan(values).any()):
                    raise InputError(f"`{column}` must give its {rows:,} next values.", field=f"data.{column}")
                filling = np.full(rows - len(values), np.nan if column in responses else 0)
                extended.append(np.concatenate([self.table.used[column], values, filling]))
            found[name] = extended[0] if isinstance(own, str) else np.column_stack(extended)
        return found

    def scenario(self, question: Question) -> Scenario:
        scenario, response = super().scenario(question), self.inputs[self.observed]
        scenario = replace(scenario, only_new=self.is_series and "T" in scenario.data)
        if not isinstance(question, PredictionRequest):
            return scenario
        if question.data and columns(question.data).keys().isdisjoint(self.table.used):
            raise self._no_column()
        return replace(scenario, titles={self.observed: response} if isinstance(response, str) else {})
