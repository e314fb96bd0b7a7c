"""Moments, intervals and convergence figures of each element's draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayesd.analysis.mixing import assess, centre_chains
from bayesd.analysis.ranks import Positions, fold, normal_scores, score_table, sort_draws
from bayesd.arrays import Flags, Floats
from bayesd.errors import InputError
from bayesd.jit import jit
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.schemas.results import SummaryRow

COLUMNS = ("mean", "sd", "median", "lower", "upper", "mcse", "ess_bulk", "ess_tail", "rhat")
MEAN, SD, MEDIAN, LOWER, UPPER, MCSE, ESS_BULK, ESS_TAIL, RHAT = range(len(COLUMNS))
SCORES, RESCALED, LOW_TAIL, HIGH_TAIL = range(4)  # The series whose effective sizes are needed.
TAIL = 0.05
FEWEST_DRAWS = 4  # Each half of a chain needs two to have a variance.
SMALLEST_UNIT = 1e-300  # Its reciprocal is still finite.
VALUES_BETWEEN_REPORTS = 500_000

Interval = Literal["eti", "hdi"]


@dataclass(frozen=True)
class Statistics:
    """Columns with an entry for each element, NaN where a figure is undefined.

    An element with a non-finite draw has no mean. One that never moved has an sd of 0, and no R-hat or ESS.
    """

    mean: Floats
    sd: Floats
    median: Floats
    lower: Floats
    upper: Floats
    mcse: Floats
    ess_bulk: Floats
    ess_tail: Floats
    rhat: Floats
    chains: int
    draws: int  # Per chain.


def measure(
    values: Floats,
    circular: Flags,
    prob: float = 0.95,
    interval: Interval = "eti",
    monitor: Monitor = unwatched,
) -> Statistics:
    """Summarise `values` (elements, chains, draws). Elements flagged as `circular` are angles in radians."""
    check_mass(prob)
    elements, chains, draws = values.shape
    table = np.full((elements, len(COLUMNS)), np.nan)
    if values.size:
        meter = _Meter(chains, draws, float(prob), interval == "hdi")
        report_every = max(VALUES_BETWEEN_REPORTS // (chains * draws), 1)
        for element in range(elements):
            if element % report_every == 0:
                monitor(Progress("summarising", element / elements))
            (meter.measure_angle if circular[element] else meter.measure)(values[element], table[element])
    return Statistics(**dict(zip(COLUMNS, table.T, strict=True)), chains=chains, draws=draws)


def check_mass(prob: float) -> None:
    if not 0 < prob < 1:
        raise InputError(f"The probability of an interval must lie between 0 and 1, not {prob}.", field="prob")


def summary_rows(names: Sequence[str], statistics: Statistics) -> list[SummaryRow]:
    """A row for each of the first `len(names)` elements."""
    return table_rows(names, np.column_stack([getattr(statistics, column)[: len(names)] for column in COLUMNS]))


def table_rows(names: Sequence[str], table: Floats) -> list[SummaryRow]:
    """`table` is (elements, COLUMNS)."""
    return [
        SummaryRow(name=name, **dict(zip(COLUMNS, map(defined, figures), strict=True)))
        for name, figures in zip(names, table.tolist(), strict=True)
    ]


def defined(figure: float) -> float | None:
    """A figure as JSON can hold it."""
    return float(figure) if math.isfinite(figure) else None


def precompile() -> None:
    """Compile or load every native function of this package, so that the first fit does not wait for them."""
    measure(np.arange(16.0).reshape(1, 2, 8), np.zeros(1, dtype=np.bool_))


class _Meter:
    """Measures one element at a time, in buffers that stay in the processor's cache."""

    def __init__(self, chains: int, draws: int, prob: float, shortest: bool) -> None:
        self.prob, self.shortest = prob, shortest
        self.draws = np.empty((chains, draws))
        self.flat = self.draws.reshape(-1)
        self.ordered, self.scratch = np.empty((2, chains * draws))
        self.order, self.scratch_order = np.empty((2, chains * draws), dtype=np.uint32)
        self.series = np.empty((4, 2 * chains, draws // 2))
        self.split_count = self.series[0].size
        self.score_table = score_table(self.split_count)

    def measure(self, draws: Floats, row: Floats) -> None:
        """Write the figures that `draws` (chains, draws) define into `row`, which starts as NaN."""
        self.draws[...] = draws  # The native code then meets one layout, whatever the caller's.
        flat, ordered, order, length = self.flat, self.ordered, self.order, draws.shape[1]
        sort_draws(flat, order, ordered)
        varies, low, high = _describe(ordered, self.prob, self.shortest, self.scratch, row)
        if not varies or length < FEWEST_DRAWS:
            return
        if length % 2:  # Splitting leaves out each chain's middle draw, and the ranks are among the rest.
            flat = np.delete(self.draws, length // 2, axis=1).ravel()
            ordered, order = ordered[: self.split_count], order[: self.split_count]
            sort_draws(flat, order, ordered)
        folded_rhat = _rank_normalise(ordered, order, self.score_table, self.scratch, self.scratch_order, self.series)
        _transform(flat, row[MEAN], row[SD], low, high, self.series)
        rhats, sizes = assess(self.series)
        # Folding two equally common values leaves a constant, whose R-hat is NaN.
        row[RHAT] = folded_rhat if folded_rhat > rhats[SCORES] else rhats[SCORES]
        row[MCSE] = row[SD] / math.sqrt(sizes[RESCALED])
        row[ESS_BULK] = sizes[SCORES]
        row[ESS_TAIL] = min(sizes[LOW_TAIL], sizes[HIGH_TAIL])

    def measure_angle(self, draws: Floats, row: Floats) -> None:
        """The same on the circle, which is cut opposite the mean. An interval may therefore reach past ±π."""
        if not np.isfinite(draws).all():
            return
        direction = math.atan2(np.sin(draws).mean(), np.cos(draws).mean())
        turns = np.round((draws - direction) / math.tau)
        deviations = draws - direction - math.tau * turns
        self.measure(np.sin(deviations), row)
        error = row[MCSE] / np.cos(deviations).mean()  # The delta method for the direction of a mean vector.
        self.measure(deviations, row)
        row[MEAN], row[MCSE] = 0.0, error
        row[[MEAN, MEDIAN, LOWER, UPPER]] += math.pi if direction == -math.pi else direction


@jit()
def _describe(ordered: Floats, prob: float, shortest: bool, scratch: Floats, row: Floats) -> tuple[bool, float, float]:
    """Write the moments and interval into `row`. Returns whether the draws are finite and vary, and their tails."""
    least, greatest = ordered[0], ordered[ordered.size - 1]
    if np.isnan(greatest):
        return False, 0.0, 0.0
    row[MEDIAN] = _quantile(ordered, 0.5)
    if shortest:
        row[LOWER], row[UPPER] = _shortest_interval(ordered, prob)
    else:
        row[LOWER], row[UPPER] = _quantile(ordered, (1 - prob) / 2), _quantile(ordered, (1 + prob) / 2)
    if np.isinf(least) or np.isinf(greatest):
        return False, 0.0, 0.0
    if least == greatest:
        row[MEAN] = least
        if ordered.size > 1:
            row[SD] = row[MCSE] = 0.0
        return False, 0.0, 0.0
    # Deviations from the median, in units of the largest, neither overflow when squared nor cancel when summed.
    median = row[MEDIAN]
    unit = max(0.5 * greatest - 0.5 * least, SMALLEST_UNIT)
    for i in range(ordered.size):
        scratch[i] = (0.5 * ordered[i] - 0.5 * median) * (1 / unit)
    mean, sd = _moments(scratch)
    row[MEAN], row[SD] = median + 2 * mean * unit, 2 * sd * unit
    return True, _quantile(ordered, TAIL), _quantile(ordered, 1 - TAIL)


@jit(fastmath={"reassoc", "contract"})
def _moments(values: Floats) -> tuple[float, float]:
    """The mean and sd of values whose median is 0. The mean is then within an sd of 0, so one pass is accurate."""
    total = squares = 0.0
    for i in range(values.size):
        total += values[i]
        squares += values[i] * values[i]
    return total / values.size, math.sqrt((squares - total * total / values.size) / (values.size - 1))


@jit()
def _quantile(ordered: Floats, prob: float) -> float:
    """Type 7 of Hyndman and Fan (1996), which is NumPy's default."""
    place = prob * (ordered.size - 1)
    fraction = place - int(place)
    below = ordered[int(place)]
    if fraction == 0 or below == ordered[int(place) + 1]:
        return float(below)
    above = ordered[int(place) + 1]
    return float(min(max((1 - fraction) * below + fraction * above, below), above))


@jit()
def _shortest_interval(ordered: Floats, prob: float) -> tuple[float, float]:
    """The highest-density interval of a distribution with one mode (Chen and Shao 1999)."""
    span = min(int(prob * ordered.size), ordered.size - 1)
    best, best_width = 0, np.inf
    for start in range(ordered.size - span):
        width = ordered[start + span] - ordered[start]
        if width < best_width:
            best, best_width = start, width
    return ordered[best], ordered[best + span]


@jit()
def _rank_normalise(
    ordered: Floats, order: Positions, table: Floats, scratch: Floats, scratch_order: Positions, series: Floats
) -> float:
    """Overwrite `series[SCORES]` with the draws' normal scores, and return the R-hat of the folded draws' scores."""
    scores = series[SCORES].reshape(-1)
    fold(ordered, order, scratch, scratch_order)
    normal_scores(scratch[: ordered.size], scratch_order, table, scores)
    folded_rhat, _ = centre_chains(series[SCORES])
    normal_scores(ordered, order, table, scores)
    return folded_rhat


@jit()
def _transform(draws: Floats, mean: float, sd: float, low: float, high: float, series: Floats) -> None:
    """Overwrite the rest of `series` with the draws on a scale near 1 and the indicators of their tails."""
    _, chains, length = series.shape
    per_sd = 1 / max(sd, SMALLEST_UNIT)
    for chain in range(chains):
        for i in range(length):
            draw = draws[np.uint64(chain * length + i)]
            series[RESCALED, chain, i] = (0.5 * draw - 0.5 * mean) * per_sd
            series[LOW_TAIL, chain, i] = 1.0 if draw <= low else 0.0
            series[HIGH_TAIL, chain, i] = 1.0 if draw <= high else 0.0
