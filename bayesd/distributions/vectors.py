"""Distributions of vectors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesd.arrays import Floats
from bayesd.distributions import requirements as must
from bayesd.distributions.arguments import (
    CholeskyFactor,
    Count,
    Covariance,
    Location,
    Positive,
    PositiveVector,
    Simplex,
)
from bayesd.distributions.base import Distribution
from bayesd.distributions.drawing import Batch, Drawn, binomial_draw, log_gamma_draw
from bayesd.distributions.family import declare
from bayesd.distributions.real import standard_t
from bayesd.distributions.requirements import Requirement, check_all, diagonal, factor
from bayesd.distributions.support import Support
from bayesd.distributions.tails import LOG_2PI
from bayesd.errors import InputError
from bayesd.ir.expr import ONE, ZERO, Expr
from bayesd.ir.functions import equal, lgamma, log, square, total, weighted, where
from bayesd.ir.tensor import Tensor, matmul, solve_lower


def log_diagonal(chol: Tensor) -> Expr:
    """The log determinant of a triangular matrix."""
    return diagonal(chol).map(log).reduce()


def _gap(x: Tensor, centre: Tensor) -> Tensor:
    return Tensor(x.shape, lambda k: x.at(k) - centre.at(k))


def _squared_distance(x: Tensor, centre: Tensor, chol: Tensor) -> Expr:
    return solve_lower(chol, _gap(x, centre)).map(square).reduce()


def _correlated_normals(rng: Generator, batch: Batch, chol: Tensor) -> Floats:
    factors = batch(chol)
    return np.asarray(np.einsum("nij,nj->ni", factors, rng.standard_normal(factors.shape[:2])))


class RealVector(Distribution):
    event_rank = 1
    support = Support("vector")

    def contains(self, x: Tensor) -> list[Requirement]:
        return must.finite(x, self._a_value)


class MultiNormal(RealVector):
    mean: Tensor
    chol: Tensor

    @property
    def arguments(self) -> Mapping[str, Any]:
        return {"mean": self.mean, "chol": self.chol}

    def log_density(self, x: Tensor) -> Expr:
        return -0.5 * _squared_distance(x, self.mean, self.chol) - log_diagonal(self.chol) - 0.5 * LOG_2PI * x.shape[0]

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return batch(self.mean) + _correlated_normals(rng, batch, self.chol)

    def expectation(self, *at: Expr) -> Expr:
        return self.mean.at(*at)


@declare("multi_normal")
class MultiNormalByCovariance(MultiNormal):
    mean: Location
    cov: Covariance

    def __init__(self, mean: Tensor, cov: Tensor) -> None:
        super().__init__(mean=mean, cov=cov, chol=factor(cov))


@declare("multi_normal")
class MultiNormalByFactor(MultiNormal):
    mean: Location
    chol: CholeskyFactor


@declare("multi_normal")
class MultiNormalByPrecision(RealVector):
    mean: Location
    precision: Covariance

    def log_density(self, x: Tensor) -> Expr:
        gap = _gap(x, self.mean)
        squared_distance = matmul(gap, matmul(self.precision, gap)).at()
        return -0.5 * squared_distance + log_diagonal(factor(self.precision)) - 0.5 * LOG_2PI * x.shape[0]

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        upper = batch(factor(self.precision)).swapaxes(1, 2)
        return batch(self.mean) + np.linalg.solve(upper, rng.standard_normal((*upper.shape[:2], 1)))[..., 0]

    def expectation(self, *at: Expr) -> Expr:
        return self.mean.at(*at)


@declare("multi_student_t")
class MultiStudentT(RealVector):
    nu: Positive
    loc: Location
    scale: Covariance

    def log_density(self, x: Tensor) -> Expr:
        chol = factor(self.scale)
        return standard_t(self.nu, _squared_distance(x, self.loc, chol), x.shape[0]) - log_diagonal(chol)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        stretch = np.sqrt(batch(self.nu) / rng.chisquare(batch(self.nu)))
        return batch(self.loc) + stretch[:, None] * _correlated_normals(rng, batch, factor(self.scale))

    def expectation(self, *at: Expr) -> Expr:
        return where(self.nu > 1, self.loc.at(*at), np.nan)


@declare("dirichlet")
class Dirichlet(Distribution):
    """The density is with respect to all the elements but one."""

    alpha: PositiveVector
    event_rank = 1
    support = Support("simplex", ZERO, ONE)

    def contains(self, x: Tensor) -> list[Requirement]:
        return check_all([must.positive, must.sums_to_one], x, self._a_value)

    def log_density(self, x: Tensor) -> Expr:
        kernel = total(x.shape[0], lambda k: (self.alpha.at(k) - 1) * log(x.at(k)))
        return kernel + lgamma(self.alpha.reduce()) - self.alpha.map(lgamma).reduce()

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        shares = special.softmax(log_gamma_draw(rng, batch.padded(self.alpha, 0)), axis=1)
        return np.maximum(shares, np.finfo(np.float64).tiny)

    def expectation(self, *at: Expr) -> Expr:
        return self.alpha.at(*at) / self.alpha.reduce()


@declare("multinomial")
class Multinomial(Distribution):
    """Given the total of the counts."""

    p: Simplex
    event_rank = 1
    support = Support("counts", ZERO)

    def contains(self, x: Tensor) -> list[Requirement]:
        return check_all([must.whole, must.non_negative, must.finite], x, self._a_value)

    def log_density(self, x: Tensor) -> Expr:
        kernel = total(x.shape[0], lambda k: weighted(x.at(k), log(self.p.at(k))))
        return kernel + lgamma(x.reduce() + 1) - x.map(lambda count: lgamma(count + 1)).reduce()

    def replicating(self, x: Tensor) -> Distribution:
        return MultinomialWithTotal(**{"n": x.reduce(), **self.arguments})

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        raise InputError("`multinomial` cannot be drawn from without a total. Write `multinomial(p, n)`.")


@declare("multinomial")
class MultinomialWithTotal(Multinomial):
    p: Simplex
    n: Count

    def contains(self, x: Tensor) -> list[Requirement]:
        return [
            *super().contains(x),
            Requirement(equal(x.reduce(), self.n), x.reduce(), f"the sum of {self._a_value} must be n"),
        ]

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        p, left = batch.padded(self.p, 0), batch(self.n)
        remaining = np.cumsum(p[:, ::-1], axis=1)[:, ::-1]
        counts = np.empty(p.shape)
        for k in range(p.shape[1]):
            counts[:, k] = binomial_draw(rng, left, np.where(p[:, k] > 0, p[:, k] / remaining[:, k], 0))
            left = left - counts[:, k]
        return counts

    def expectation(self, *at: Expr) -> Expr:
        return self.n * self.p.at(*at)
