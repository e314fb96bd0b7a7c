"""The response at new rows or at the fitted ones, and the log predictive score."""

import math

import numpy as np
from scipy.special import logsumexp

from bayesd.analysis.figures import ROWS_IN_FULL, figures
from bayesd.analysis.summary import MCSE, defined
from bayesd.arrays import Floats, Integers
from bayesd.columns import Columns
from bayesd.errors import InputError, listed
from bayesd.language.data import Data
from bayesd.progress import Monitor, Progress
from bayesd.schemas.questions import PredictionRequest
from bayesd.systems.averaging.design import Design
from bayesd.systems.averaging.mixtures import Mixture
from bayesd.systems.averaging.space import Space
from bayesd.systems.posterior import SystemPosterior
from bayesd.systems.system import Moments, Prediction, Quantity, variable

VALUES_AT_ONCE = 1 << 20


def predict(
    space: Space, posterior: SystemPosterior, request: PredictionRequest, rng: np.random.Generator, monitor: Monitor
) -> Prediction:
    design = space.design
    if request.data:
        predictors, observed, notes = _new_rows(design, request.data)
        result = variable(design.response, len(predictors))
    else:
        predictors, observed, notes = np.column_stack(design.columns[:-1]), None, []
        result = variable(design.response, design.row_numbers.tolist())
    rows = _Rows(space, posterior, predictors, request.kind == "observation", int(rng.integers(1 << 62)))
    score = None
    if observed is not None and (present := np.flatnonzero(~np.isnan(observed))).size:
        if present.size < observed.size:
            notes.append(f"The log predictive score is over the {present.size:,} rows that hold `{design.response}`.")
        densities = rows.exact_log_densities(present, observed[present], monitor)
        if densities is None:
            densities = rows.sampled_log_densities(present, observed[present], monitor)
            notes.append("The log predictive score is estimated from the draws.")
        score = defined(-densities.mean())
    quantity = Quantity(result, rows.values, rows.moments)
    return Prediction([quantity], [design.response], notes=notes, log_predictive_score=score)


def _new_rows(design: Design, data: Data) -> tuple[Floats, Floats | None, list[str]]:
    columns = Columns(data, "data")
    for name in design.names:
        if name not in columns.given:
            raise InputError(f"New rows need every predictor, and `{name}` is missing.", field=f"data.{name}")
        columns.insist_on_values(columns.take(name, name))
    if design.response in columns.given:
        columns.take(design.response, design.response)
    unused = listed(name for name in columns.given if name not in columns.used)
    notes = [f"The model does not use {unused}."] if unused else []
    return np.column_stack([columns.used[name] for name in design.names]), columns.used.get(design.response), notes


class _Rows:
    def __init__(self, space: Space, posterior: SystemPosterior, predictors: Floats, noisy: bool, seed: int) -> None:
        self._space, self._design, self._stored, self._state = space, space.design, posterior.stored, posterior.state
        self._predictors, self._noisy, self._seed = predictors, noisy, seed
        self._exact = posterior.recipe["method"] == "exact"

    def _expected(self, rows: Integers) -> Floats:
        return np.asarray(self._stored["intercept"] + np.tensordot(self._predictors[rows], self._stored["beta"], 1))

    def values(self, rows: Integers) -> Floats:
        """Each row has a stream of its own, so that its draws do not depend on which others are asked for."""
        values, sigma = self._expected(rows), self._stored["sigma"]
        if self._noisy:
            for row, own in zip(rows.tolist(), values, strict=True):
                own += sigma * np.random.default_rng([self._seed, row]).standard_normal(sigma.shape)
        return values

    def moments(self, rows: Integers) -> Moments:
        design, known = self._design, self._state["moments"]
        length = design.lengths[-1]
        if not self._exact:
            expected = self._expected(rows)
            errors = figures(expected, False, 0.5, "eti", quick=len(self._predictors) > ROWS_IN_FULL)[:, MCSE]
            variance = (expected / length).var(axis=(1, 2)) + self._noisy * np.square(
                self._stored["sigma"] / length
            ).mean()
            return Moments(expected.mean(axis=(1, 2)), length * np.sqrt(variance), errors)
        functions = design.standardised(self._predictors[rows])
        noise = np.square(np.array(known["sigma"]) / length).sum() * (self._noisy + 1 / design.rows)
        variance = noise + np.maximum(np.vecdot(functions @ np.array(self._state["covariance"]), functions), 0)
        mean = functions @ np.array(known["beta_standardised"][0])
        return Moments(design.means[-1] + length * mean, length * np.sqrt(variance))

    def exact_log_densities(self, rows: Integers, observed: Floats, monitor: Monitor) -> Floats | None:
        if not self._exact:
            return None
        design, mixture = self._design, Mixture(self._space, self._state["log_total"], monitor)
        functions, values = (
            design.standardised(self._predictors[rows]),
            (observed - design.means[-1]) / design.lengths[-1],
        )
        found = mixture.log_densities(functions, 1 + 1 / design.rows, values, self._state["likely_models"])
        return None if found is None else found - math.log(design.lengths[-1])

    def sampled_log_densities(self, rows: Integers, observed: Floats, monitor: Monitor) -> Floats:
        sigma, found = self._stored["sigma"], np.empty(len(rows))
        step = max(VALUES_AT_ONCE // sigma.size, 1)
        for start in range(0, len(rows), step):
            monitor(Progress("summarising", start / len(rows)))
            part = slice(start, start + step)
            errors = (observed[part, None, None] - self._expected(rows[part])) / sigma
            found[part] = logsumexp(-(errors**2) / 2 - np.log(sigma), axis=(1, 2))
        return found - math.log(sigma.size) - math.log(math.tau) / 2
