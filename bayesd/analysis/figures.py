"""The figures of a summary row, for results with so many elements that autocorrelations would take too long."""

import numpy as np

from bayesd.analysis import summary
from bayesd.arrays import Floats

ROWS_IN_FULL = 1000  # A variable with more gets the quick figures.
BATCHES = 32
SAFE_SPREAD = (1e-140, 1e140)  # Squares neither underflow nor overflow.


def figures(values: Floats, circular: bool, prob: float, interval: summary.Interval, quick: bool) -> Floats:
    """(elements, chains, draws) -> (elements, columns of a summary)."""
    table = np.full((len(values), len(summary.COLUMNS)), np.nan)
    left = np.ones(len(values), np.bool_)
    if quick and not circular and values[0].size >= 4 * BATCHES:
        with np.errstate(all="ignore"):
            _fill_quickly(values.reshape(len(values), -1), prob, interval, table)
        left = ~((table[:, summary.SD] > SAFE_SPREAD[0]) & (table[:, summary.SD] < SAFE_SPREAD[1]))
    if left.any():
        measured = summary.measure(values[left], np.full(int(left.sum()), circular), prob, interval)
        table[left] = np.column_stack([getattr(measured, column) for column in summary.COLUMNS])
    return table


def _fill_quickly(values: Floats, prob: float, interval: str, table: Floats) -> None:
    """The error of the mean comes from batch means (Flegal, Haran and Jones, 2008)."""
    (elements, count), ordered = values.shape, np.sort(values, axis=1)

    def quantile(level: float) -> Floats:
        below, fraction = divmod(level * (count - 1), 1)
        low, high = ordered[:, int(below)], ordered[:, min(int(below) + 1, count - 1)]
        return np.asarray(low + fraction * (high - low))

    table[:, summary.MEDIAN] = median = quantile(0.5)
    if interval == "hdi":
        span, each = min(int(prob * count), count - 1), np.arange(elements)
        start = np.argmin(ordered[:, span:] - ordered[:, : count - span], axis=1)
        table[:, summary.LOWER], table[:, summary.UPPER] = ordered[each, start], ordered[each, start + span]
    else:
        table[:, summary.LOWER], table[:, summary.UPPER] = quantile((1 - prob) / 2), quantile((1 + prob) / 2)
    ordered -= median[:, None]  # The mean is within an sd of the median, so one pass is accurate.
    total = ordered.sum(axis=1)
    table[:, summary.MEAN] = median + total / count
    table[:, summary.SD] = np.sqrt((np.vecdot(ordered, ordered) - total**2 / count) / (count - 1))
    batches = values[:, : count - count % BATCHES].reshape(elements, BATCHES, -1).mean(axis=2)
    table[:, summary.MCSE] = batches.std(axis=1, ddof=1) / np.sqrt(BATCHES)
