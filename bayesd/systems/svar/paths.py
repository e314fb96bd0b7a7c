"""Responses, decompositions and forecasts: all of them run the reduced form forward, in every draw at once.

The last axis of each array is the draws.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, repeat

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.systems.svar.series import Series


class Steps:
    """Elements of a variable whose first axis is time. One step is held, and a later request goes on from it."""

    def __init__(self, start: Callable[[], Iterator[Floats]], width: int, shape: tuple[int, ...]) -> None:
        """Each step has `width` elements, and each of those has draws of this `shape`."""
        self._start, self._width, self._shape = start, width, shape
        self._held: tuple[Iterator[Floats], int, Floats] | None = None

    def __call__(self, offsets: Integers) -> Floats:
        values, (times, within) = np.empty((len(offsets), *self._shape)), np.divmod(offsets, self._width)
        held, self._held = self._held, None  # A step that is interrupted spoils its generator.
        if held is None or times.min(initial=held[1]) < held[1]:
            held = self._start(), -1, np.empty(0)
        steps, now, step = held
        with np.errstate(over="ignore", invalid="ignore"):  # Explosive draws are kept.
            for time in np.unique(times).tolist():
                while now < time:
                    now, step = now + 1, next(steps)
                values[times == time] = step.reshape(self._width, *self._shape)[within[times == time]]
        self._held = steps, now, step
        return values


@dataclass
class Dynamics:
    series: Series
    A: Floats
    H: Floats
    B: Floats
    D: Floats

    @cached_property
    def Phi(self) -> Floats:
        return np.asarray(np.einsum("ijd,jkd->ikd", self.H, self.B))

    def responses(self, to_sd: bool, cumulative: bool) -> Iterator[Floats]:
        """(series, shocks, draws) at h = 0, 1, ..."""
        steps = self._run(chain([self.H * np.sqrt(self.D) if to_sd else self.H], repeat(np.zeros(1))), len(self.H))
        return accumulate(steps) if cumulative else steps

    def variance_shares(self, cumulative: bool) -> Iterator[Floats]:
        for variances in accumulate(map(np.square, self.responses(True, cumulative))):
            yield variances / variances.sum(axis=1, keepdims=True)

    def shocks(self) -> Iterator[Floats]:
        k = self.series.regressors
        return (row[k:] @ self.A - row[:k] @ self.B for row in _rows(self.series))

    def history(self) -> Iterator[Floats]:
        return self._run((self.H * shock for shock in self.shocks()), len(self.H))

    def baseline(self) -> Iterator[Floats]:
        return self.forecasts(self.series.centred[: self.series.lags], None)

    def forecasts(self, past: Floats, rng: np.random.Generator | None) -> Iterator[Floats]:
        """(series, draws) after the centred rows `past`, in the data's units. With no generator there are no shocks."""
        pushes = ((self.Phi[:, -1] + noise)[:, None] for noise in self._noise(rng))
        return (step[:, 0] + self.series.means[:, None] for step in self._run(pushes, 1, past))

    def one_step_forecasts(self, series: Series, rng: np.random.Generator | None) -> Iterator[Floats]:
        """Of each of its rows, given those before."""
        for row, noise in zip(_rows(series), self._noise(rng), strict=False):
            yield row[: series.regressors] @ self.Phi + noise + series.means[:, None]

    def _noise(self, rng: np.random.Generator | None) -> Iterator[Floats]:
        sd = np.sqrt(self.D)
        while True:
            yield np.einsum("ijd,jd->id", self.H, sd * rng.standard_normal(sd.shape)) if rng else np.zeros(1)

    def _run(self, pushes: Iterable[Floats], paths: int, past: Floats | None = None) -> Iterator[Floats]:
        """(series, paths, draws): each step is its push, plus the lag coefficients times the steps before."""
        (size, draws), lags = self.D.shape, self.series.lags
        # Steps are written twice, `lags` apart and backwards, so that the latest ones are always one slice.
        ring, newest = np.zeros((2, lags, size, paths, draws)), 0
        if past is not None:
            ring[:] = past[::-1, :, None, None]
        flat = ring.reshape(-1, paths, draws)
        for push in pushes:
            step = np.einsum("ikd,kjd->ijd", self.Phi[:, :-1], flat[newest * size : (newest + lags) * size])
            step += push
            newest = (newest - 1) % lags
            ring[:, newest] = step
            yield step


def _rows(series: Series) -> Iterator[Floats]:
    for start in range(0, len(series.times), 256):
        yield from series.lagged(start, start + 256)
