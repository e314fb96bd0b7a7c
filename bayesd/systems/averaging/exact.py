"""The exact posterior, in two passes: one weighs every model, and one averages over those that matter."""

import math
import time
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import logsumexp, poch

from bayesd.analysis.bridge import Estimate
from bayesd.arrays import Floats, Integers
from bayesd.errors import FitError
from bayesd.methods.job import FIRST_DRAWS, unmeasured
from bayesd.progress import Progress
from bayesd.systems.averaging.drawing import draw_parameters
from bayesd.systems.averaging.enumeration import Block, Enumeration, with_descendants
from bayesd.systems.averaging.signs import Signs
from bayesd.systems.averaging.size_prior import SizePrior, size_prior
from bayesd.systems.averaging.space import Coefficients, Found, Models, Space, spread_of
from bayesd.systems.task import Task

NEGLIGIBLE = 1e-11  # About the share of any predictor's inclusion probability that the second pass may leave out.
SLIGHT = 1e-9  # The total probability of the models that later questions may leave out.


def enumerate_models(space: Space, top_models: int, task: Task) -> Found:
    models, rng, design = Enumeration(space, task.monitor), task.rng(0), space.design
    weights, walker = _Weights(models, top_models), models.walker()
    for number in _timed(range(models.blocks), models.blocks, 0.0, task):
        weights.add(number, walker.visit(number))
    log_total = float(logsumexp(weights.log_blocks))
    shares, (inclusion, exclusion) = np.exp(weights.log_blocks - log_total), weights.inclusion()

    shape = task.settings.chains, task.settings.draws or FIRST_DRAWS
    counts = rng.multinomial(math.prod(shape), shares / shares.sum())
    floor = NEGLIGIBLE * inclusion[inclusion > 0].min(initial=1)
    ascending, matters = np.argsort(shares), np.empty(models.blocks, np.bool_)
    matters[ascending] = np.cumsum(shares[ascending]) > floor
    averages, whole = _Averages(space, floor / (models.blocks << models.bits)), models.walker(np.eye(design.count))
    wanted, numbers, unexplained, likely = np.flatnonzero(matters | (counts > 0)).tolist(), [], [], 0
    for number in _timed(wanted, len(wanted), 0.5, task):
        block = whole.visit(number)
        chances = np.exp(block.log_weight - log_total)
        averages.add(block, chances)
        likely += int(np.count_nonzero(chances > SLIGHT / (models.blocks << models.bits)))
        if counts[number]:
            picked = rng.choice(len(chances), counts[number], p=chances / chances.sum())
            numbers.append((number << models.bits) + picked)
            unexplained.append(block.unexplained[picked])
    order = rng.permutation(math.prod(shape))
    included = models.included(np.concatenate(numbers)[order]).reshape(*shape, -1)
    draws = draw_parameters(space, included, np.concatenate(unexplained)[order], rng, task.monitor)

    coefficients, covariance = averages.coefficients(inclusion), averages.covariance()
    moments = averages.moments(coefficients) | {"included": (inclusion, np.sqrt(inclusion * exclusion))}
    return Found(
        draws=draws,
        diagnostics=unmeasured([]),
        coefficients=coefficients,
        moments={name: (mean, sd, np.zeros_like(mean)) for name, (mean, sd) in moments.items()},
        size_posterior=weights.sizes / weights.sizes.sum(),
        best=Models(models.included(weights.best_numbers), weights.best_weights),
        total=Estimate(log_total, 0.0, True, [], "exact"),
        details={"models": weights.allowed},
        state={
            "exclusion": exclusion.tolist(),
            "covariance": covariance.tolist(),
            "likely_models": likely,
        },
        notes=[f"All {weights.allowed:,} models were weighed, so means and sds are exact."],
        size_prior=weights.size_prior() or size_prior(space.prior, task.rng(4), task.monitor),
    )


def _timed(numbers: Iterable[int], count: int, begin: float, task: Task) -> Iterator[int]:
    for done, number in enumerate(numbers):
        task.monitor(Progress("sampling", begin + done / count / 2))
        if done and time.monotonic() > task.deadline and not task.replay:
            raise FitError(
                'Enumeration did not finish within `max_seconds`. Allow more time, or set `"search": "sample"`.',
                field="settings.max_seconds",
            )
        yield number


class _Weights:
    """Sums of the models' weights, in units of the greatest so far."""

    def __init__(self, models: Enumeration, top_models: int) -> None:
        design = models.space.design
        self._models, self._top, self._peak = models, top_models, -math.inf
        self.log_blocks, self.allowed = np.full(models.blocks, -np.inf), 0
        self.sizes, self._low = np.zeros(design.count + 1), np.zeros(2 * models.bits)
        bits = np.arange(1 << models.bits) >> np.arange(models.bits)[:, None] & 1
        self._low_bits = np.vstack([bits, 1 - bits]).astype(np.float64)
        self.best_numbers: Integers = np.empty(0, np.int64)
        self.best_weights: Floats = np.empty(0)
        # Collinear models are the only ones whose number is not known beforehand.
        self._log_prior = np.full(design.count + 1, -np.inf) if len(design.dependence.basis) < design.count else None

    def add(self, number: int, block: Block) -> None:
        if (peak := float(block.log_weight.max())) == -math.inf:
            return
        weights = np.exp(block.log_weight - peak)
        self.log_blocks[number] = peak + math.log(weights.sum())
        self.allowed += int(np.count_nonzero(block.log_weight > -np.inf))
        highest = max(peak, self._peak)
        old, new, self._peak = math.exp(self._peak - highest), math.exp(peak - highest), highest
        self.sizes = old * self.sizes + new * np.bincount(block.size, weights, len(self.sizes))
        self._low = old * self._low + new * (self._low_bits @ weights)
        if self._log_prior is not None:
            np.logaddexp.at(self._log_prior, block.size, block.log_prior)
        bar = self.best_weights[-1] if len(self.best_weights) == self._top else -math.inf
        if peak > bar:
            better = np.flatnonzero(block.log_weight > bar)
            numbers = np.concatenate([self.best_numbers, (number << self._models.bits) + better])
            log_weights = np.concatenate([self.best_weights, block.log_weight[better]])
            order = np.argsort(-log_weights, kind="stable")[: self._top]
            self.best_numbers, self.best_weights = numbers[order], log_weights[order]

    def inclusion(self) -> tuple[Floats, Floats]:
        """And exclusion, which is summed apart so that it keeps its digits when it is tiny."""
        models, weights = self._models, np.exp(self.log_blocks - self._peak)
        inside, outside = np.ones(len(self.sizes) - 1), np.zeros(len(self.sizes) - 1)
        inside[models.order[: models.bits]], outside[models.order[: models.bits]] = self._low.reshape(2, models.bits)
        for bit, j in enumerate(models.order[models.bits :]):
            outside[j], inside[j] = weights.reshape(-1, 2, 1 << bit).sum(axis=(0, 2))
        return inside / (inside + outside), outside / (inside + outside)

    def size_prior(self) -> SizePrior | None:
        return None if self._log_prior is None else SizePrior(self._log_prior, exact=True)


class _Averages:
    """Posterior expectations, with the response scaled to length 1."""

    def __init__(self, space: Space, floor: float) -> None:
        count = space.design.count
        self._space, self._signs, self._floor = space, Signs(space.g), floor
        self._mean, self._signed = np.zeros(count), np.zeros((2, count))
        self._products, self._scalars = np.zeros((count, count)), np.zeros(5)

    def add(self, block: Block, chances: Floats) -> None:
        """It overwrites the block's `location` and `direction`."""
        unexplained, location, direction = block.unexplained, block.location, block.direction
        shrinkage = self._space.g.shrinkage(block.size, unexplained)
        self._scalars += [chances.sum(), *(chances @ term for term in (*shrinkage, shrinkage.residual(unexplained)))]
        self._mean += location @ (chances * shrinkage.mean)
        heavy = chances * (chances > self._floor)
        self._signed += self._signs.positive(heavy, block.size, unexplained, location, block.leverage)
        location *= np.sqrt(chances * np.maximum(shrinkage.square, 0))
        spread = chances * np.maximum(shrinkage.spread(unexplained), 0) / (self._space.design.rows - 3)
        direction *= np.sqrt(with_descendants(spread, block))
        self._products += location @ location.T + direction @ direction.T

    def coefficients(self, inclusion: Floats) -> Coefficients:
        total = self._scalars[0]
        sums = self._mean, self._products.diagonal(), *self._signed
        return Coefficients(inclusion, *(part / total for part in sums))

    def covariance(self) -> Floats:
        mean = self._mean / self._scalars[0]
        return np.asarray(self._products / self._scalars[0] - np.outer(mean, mean))

    def moments(self, coefficients: Coefficients) -> dict[str, tuple[Floats, Floats]]:
        design, (lost, lost_squared, noise, left) = self._space.design, self._scalars[1:, None] / self._scalars[0]
        variance, length = left / (design.rows - 3), design.lengths[-1]
        sigma = noise / math.sqrt(2) * poch((design.rows - 1) / 2, -0.5)
        zero = design.standardised(np.zeros((1, design.count)))
        level = np.sqrt(variance / design.rows + np.maximum(zero @ self.covariance() @ zero[0], 0))
        return {
            "beta_standardised": (coefficients.mean, coefficients.sd),
            "intercept": (design.means[-1] + length * (zero @ coefficients.mean), length * level),
            "sigma": (length * sigma, length * spread_of(sigma, variance)),
            "shrinkage": (1 - lost, spread_of(lost, lost_squared)),
        }
