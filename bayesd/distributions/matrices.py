"""Distributions of correlation and covariance matrices."""

import numpy as np
from numpy.random import Generator

from bayesd.arrays import Floats
from bayesd.distributions import requirements as must
from bayesd.distributions.arguments import CHOLESKY_FACTOR, COVARIANCE, Count, Covariance, Positive
from bayesd.distributions.base import Distribution
from bayesd.distributions.drawing import Batch, Drawn, log_gamma_draw
from bayesd.distributions.family import Family, axes, declare
from bayesd.distributions.requirements import Requirement, check_all, factor
from bayesd.distributions.support import Support
from bayesd.distributions.tails import LOG_2, LOG_PI
from bayesd.distributions.vectors import log_diagonal
from bayesd.errors import InputError
from bayesd.ir.evaluate import constant
from bayesd.ir.expr import Expr, extent, index, lift
from bayesd.ir.functions import equal, lbeta, lgamma, log, square, total, where
from bayesd.ir.tensor import Tensor, scalar, solve_lower


class SizedFamily(Family):
    """Its argument K is the size of the matrix."""

    def _settle(self) -> None:
        given = self.arguments["K"]
        fixed = isinstance(given, Tensor) and not given.rank and given.at().known and not given.at().free
        size = constant(given.at()) if isinstance(given, Tensor) and fixed else 0.0
        if size < 1 or not size.is_integer():
            raise InputError(
                f"The K of `{self.name}` is the size of the matrix: one positive whole number, known from the data."
            )
        self.arguments = {**self.arguments, "K": scalar(size)}
        self.axis = axes([lift(size)])


def _times_transpose(factors: Floats) -> Floats:
    return np.asarray(np.einsum("nik,njk->nij", factors, factors))


class Correlations(Distribution):
    """Lewandowski, Kurowicka and Joe (2009). Densities are with respect to the elements below the diagonal."""

    K: Expr
    eta: Expr
    event_rank = 2

    def _log_volume(self) -> Expr:
        return total(self.K - 1, lambda k: (k + 1) * lbeta(self.eta + 0.5 * k, 0.5))

    def _sample_factors(self, rng: Generator, batch: Batch) -> Floats:
        """From the partial correlations of a C-vine, which are independent and beta."""
        size = extent(index(self.K))
        factors, left = np.zeros((batch.count, size, size)), np.ones((batch.count, size))
        for column in range(size):
            factors[:, column, column] = left[:, column]
            shape = np.repeat(batch(self.eta)[:, None] + 0.5 * (size - 2 - column), size - 1 - column, axis=1)
            angle = 0.5 * (log_gamma_draw(rng, shape) - log_gamma_draw(rng, shape))
            factors[:, column + 1 :, column] = np.tanh(angle) * left[:, column + 1 :]
            left[:, column + 1 :] /= np.cosh(angle)
        return factors


@declare("lkj", SizedFamily)
class LKJ(Correlations):
    K: Count
    eta: Positive
    support = Support("correlation")

    def contains(self, x: Tensor) -> list[Requirement]:
        return check_all([must.unit_diagonal, *COVARIANCE], x, self._a_value)

    def log_density(self, x: Tensor) -> Expr:
        uniform = self.eta.number == 1  # Then no factorisation is needed.
        return -self._log_volume() + (0 if uniform else 2 * (self.eta - 1) * log_diagonal(factor(x)))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        matrices = _times_transpose(self._sample_factors(rng, batch))
        return np.where(np.eye(matrices.shape[1]), 1.0, matrices)

    def expectation(self, *at: Expr) -> Expr:
        return equal(*at)


@declare("lkj_cholesky", SizedFamily)
class LKJCholesky(Correlations):
    K: Count
    eta: Positive
    support = Support("correlation_cholesky")

    def contains(self, x: Tensor) -> list[Requirement]:
        return check_all([*CHOLESKY_FACTOR, must.unit_rows], x, self._a_value)

    def log_density(self, x: Tensor) -> Expr:
        kernel = total(self.K - 1, lambda k: (self.K - k - 4 + 2 * self.eta) * log(x.at(k + 1, k + 1)))
        return kernel - self._log_volume()

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return self._sample_factors(rng, batch)


class Covariances(Distribution):
    """Densities are with respect to the lower triangle."""

    nu: Expr
    S: Tensor
    event_rank = 2
    support = Support("covariance")

    def _joint_requirements(self) -> list[Requirement]:
        text = f"the nu of `{self.name}` must be above the size of the matrix minus 1"
        return [Requirement(self.nu > self.S.shape[0] - 1, self.nu, text)]

    def contains(self, x: Tensor) -> list[Requirement]:
        return check_all(COVARIANCE, x, self._a_value)

    def _log_density(self, x: Tensor, top: Tensor, bottom: Tensor) -> Expr:
        """The two densities differ only in which of x and S is measured against the other."""
        size, nu = x.shape[0], self.nu
        log_multigamma = 0.25 * LOG_PI * size * (size - 1) + total(size, lambda k: lgamma(0.5 * (nu - k)))
        return (
            nu * (log_diagonal(factor(top)) - log_diagonal(factor(bottom)))
            - (size + 1) * log_diagonal(factor(x))
            - 0.5 * solve_lower(factor(bottom), factor(top)).map(square).reduce()
            - 0.5 * LOG_2 * size * nu
            - log_multigamma
        )

    def _bartlett_factors(self, rng: Generator, batch: Batch) -> Floats:
        """Cholesky factors of Wishart matrices whose scale is the identity."""
        steps = np.arange(extent(index(self.S.shape[0])))
        factors = np.tril(rng.standard_normal((batch.count, len(steps), len(steps))), -1)
        chi_square = rng.chisquare(batch(self.nu)[:, None] - steps)
        factors[:, steps, steps] = np.sqrt(np.maximum(chi_square, np.finfo(np.float64).tiny))
        return factors


@declare("wishart")
class Wishart(Covariances):
    nu: Positive
    S: Covariance

    def log_density(self, x: Tensor) -> Expr:
        return self._log_density(x, x, self.S)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return _times_transpose(batch(factor(self.S)) @ self._bartlett_factors(rng, batch))

    def expectation(self, *at: Expr) -> Expr:
        return self.nu * self.S.at(*at)


@declare("inv_wishart")
class InverseWishart(Covariances):
    nu: Positive
    S: Covariance

    def log_density(self, x: Tensor) -> Expr:
        return self._log_density(x, self.S, x)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        # Inverting the upper factor needs no pivoting, so a tiny diagonal cannot make it fail.
        inverses = np.linalg.inv(self._bartlett_factors(rng, batch).swapaxes(1, 2))
        return _times_transpose(batch(factor(self.S)) @ inverses)

    def expectation(self, *at: Expr) -> Expr:
        spare = self.nu - self.S.shape[0] - 1
        return where(spare > 0, self.S.at(*at) / spare, np.nan)
