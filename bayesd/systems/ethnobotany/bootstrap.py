"""The Bayesian bootstrap of Rubin (1981), with one weight for each informant that all species share.

Weights are whole multiples of a small unit, so a weighted sum of counts has no rounding error. Species that tie then
tie exactly, what everyone cites is exactly 1, and no result depends on how the sums are split into blocks.
"""

import time
from collections.abc import Callable, Iterator
from functools import cached_property, reduce

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.progress import Progress
from bayesd.systems.ethnobotany.indices import Indices, cultural_value, fidelity, relative_importance
from bayesd.systems.ethnobotany.survey import Matrix, Survey
from bayesd.systems.system import Moments
from bayesd.systems.task import Task

UNITS = 2.0**40  # In all the weights of one draw, unless they are shares of a resample.
BLOCK_VALUES = 1 << 20
DENSE_SHARE = 0.03  # Of entries that are not 0, above which BLAS beats a sparse product.
FEWEST_DRAWS = 4


def draw_weights(informants: int, draws: int, resample_size: int | None, task: Task) -> Floats:
    """(informants, chains, draws). It has fewer draws if time runs out."""
    chains, rng = task.settings.chains, task.rng(0)
    weights, step = np.empty((informants, chains, draws)), max(BLOCK_VALUES // 4 // (informants * chains), 1)
    for start in range(0, draws, step):
        task.monitor(Progress("sampling", start / draws))
        if start >= FEWEST_DRAWS and not task.replay and time.monotonic() > task.deadline:
            return weights[..., :start]
        shares = rng.standard_exponential((min(step, draws - start), chains, informants))
        shares /= shares.sum(axis=-1, keepdims=True)
        found = rng.multinomial(resample_size, shares) / resample_size if resample_size else _in_units(shares) / UNITS
        weights[..., start : start + step] = found.T
    return weights


def _in_units(shares: Floats) -> Floats:
    """Whole numbers, each at least 1, that add up to `UNITS`."""
    informants = shares.shape[-1]
    units: Floats = 1 + np.floor(shares * (UNITS - 2 * informants))
    units[..., 0] += UNITS - units.sum(axis=-1)
    return units


class Bootstrap:
    """The indices in every draw. Each takes offsets into its variable, and gives (elements, draws of all chains)."""

    def __init__(self, survey: Survey, indices: Indices, weights: Floats, resample_size: int | None) -> None:
        self._survey, self._indices, self._resample_size = survey, indices, resample_size
        self._weights, self._uses = weights.reshape(len(weights), -1), len(survey.uses)

    def ci(self, species: Integers) -> Floats:
        return self._mean(self._survey.uses_given[species])

    def rfc(self, species: Integers) -> Floats:
        return self._mean(self._survey.citations[species])

    def mean_use(self, offsets: Integers) -> Floats:
        return self._mean(self._survey.answers[offsets])

    def fl(self, offsets: Integers) -> Floats:
        species, places = np.unique(offsets // self._uses, return_inverse=True)
        return fidelity(self._mean(self._survey.reports[offsets]), self.rfc(species)[places])

    def ri(self, species: Integers) -> Floats:
        return relative_importance(self.rfc(species), self._most_cited, self._nu(species), self._most_used)

    def cv(self, species: Integers) -> Floats:
        return cultural_value(self._nu(species) / self._uses, self.rfc(species), self.ci(species))

    def ranks_first(self, species: Integers) -> Floats:
        return np.asarray((self.ci(species) == self._best) / self._tied)

    def moments(self, rows: Matrix) -> Moments:
        """The exact ones of the weighted mean of each row."""
        informants, mean = rows.shape[1], rows.sum(axis=1) / rows.shape[1]
        spread = np.maximum(rows.power(2).sum(axis=1) / informants - mean**2, 0)
        resampling = 1 + informants / self._resample_size if self._resample_size else 1
        return Moments(mean, np.sqrt(spread / (informants + 1) * resampling))

    @cached_property
    def _counts(self) -> Floats:
        """What the sums run over: numbers of copies in a resample, or else the weights themselves."""
        return np.rint(self._weights * self._resample_size) if self._resample_size else self._weights

    def _mean(self, rows: Matrix) -> Floats:
        sums: Floats = np.empty((rows.shape[0], self._weights.shape[1]))
        step = max(BLOCK_VALUES // rows.shape[1], 1)
        for start in range(0, len(sums), step):
            block = rows[start : start + step]
            dense = block.nnz > DENSE_SHARE * block.shape[0] * block.shape[1]
            sums[start : start + step] = (block.toarray() if dense else block) @ self._counts
        return sums / self._resample_size if self._resample_size else sums

    def _nu(self, species: Integers) -> Floats:
        """Every weight is positive, so the number of uses varies only if a resample leaves informants out."""
        if not self._resample_size:
            return np.asarray(self._indices.nu[species, None])
        found = np.zeros((species.size, self._weights.shape[1]))
        for use in range(self._uses):
            found += self._mean(self._survey.reports[species * self._uses + use]) > 0
        return found

    def _of_every_species(self, index: Callable[[Integers], Floats]) -> Iterator[Floats]:
        count, step = len(self._survey.species), max(BLOCK_VALUES // self._weights.shape[1], 1)
        return (index(np.arange(start, min(start + step, count))) for start in range(0, count, step))

    def _largest(self, index: Callable[[Integers], Floats]) -> Floats:
        return np.asarray(reduce(np.maximum, (block.max(axis=0) for block in self._of_every_species(index))))

    @cached_property
    def _most_cited(self) -> Floats:
        return self._largest(self.rfc)

    @cached_property
    def _most_used(self) -> Floats:
        return self._largest(self._nu)

    @cached_property
    def _best(self) -> Floats:
        return self._largest(self.ci)

    @cached_property
    def _tied(self) -> Floats:
        return np.asarray(sum((block == self._best).sum(axis=0) for block in self._of_every_species(self.ci)))
