"""Distributions of counts."""

from numpy.random import Generator

from bayesd.distributions.arguments import Count, NonNegative, Positive, Probability
from bayesd.distributions.base import Centre, Scalar
from bayesd.distributions.drawing import Batch, Drawn, binomial_draw, poisson_draw
from bayesd.distributions.family import declare
from bayesd.distributions.support import NATURALS, NEG_INF, Support
from bayesd.distributions.tails import Tails, beta_tails, gamma_tails
from bayesd.errors import InputError
from bayesd.ir.expr import ONE, ZERO, Expr
from bayesd.ir.functions import equal, lgamma, log, log1p, log_rising, log_sum_exp, sqrt, square, weighted, where


def log_choose(n: Expr, k: Expr) -> Expr:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


@declare("bernoulli")
class Bernoulli(Scalar):
    p: Probability
    support = Support("integer", ZERO, ONE)

    def _log_density(self, x: Expr) -> Expr:
        return log(where(equal(x, 1), self.p, 1 - self.p))

    def _log_tails(self, x: Expr) -> Tails:
        return Tails(log1p(-self.p), log(self.p))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.random(batch.count) < batch(self.p)

    def centre(self) -> Centre:
        return self.p, sqrt(self.p * (1 - self.p))

    def expectation(self, *at: Expr) -> Expr:
        return self.p


@declare("binomial")
class Binomial(Scalar):
    n: Count
    p: Probability

    @property
    def support(self) -> Support:
        return Support("integer", ZERO, self.n)

    def _log_density(self, x: Expr) -> Expr:
        return log_choose(self.n, x) + weighted(x, log(self.p)) + weighted(self.n - x, log1p(-self.p))

    def _log_tails(self, x: Expr) -> Tails:
        return beta_tails(x + 1, self.n - x, self.p, 1 - self.p).mirrored()

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return binomial_draw(rng, batch(self.n), batch(self.p))

    def centre(self) -> Centre:
        return self.n * self.p, sqrt(self.n * self.p * (1 - self.p))

    def expectation(self, *at: Expr) -> Expr:
        return self.n * self.p

    def _size_biased(self) -> tuple[Scalar, int]:
        return Binomial(n=self.n - 1, p=self.p), 1


@declare("beta_binomial")
class BetaBinomial(Scalar):
    n: Count
    a: Positive
    b: Positive

    @property
    def support(self) -> Support:
        return Support("integer", ZERO, self.n)

    def _log_density(self, x: Expr) -> Expr:
        n, a, b = self.n, self.a, self.b
        return log_choose(n, x) + log_rising(a, x) + log_rising(b, n - x) - log_rising(a + b, n)

    def _log_tails(self, x: Expr) -> Tails:
        if not self.n.whole:
            raise InputError("The cdf of `beta_binomial` adds up n terms, so n must be whole numbers from the data.")
        return Tails(
            log_sum_exp(self.n + 1, lambda k: where(k <= x, self._log_density(k), NEG_INF)),
            log_sum_exp(self.n + 1, lambda k: where(k > x, self._log_density(k), NEG_INF)),
        )

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return binomial_draw(rng, batch(self.n), rng.beta(batch(self.a), batch(self.b)))

    def centre(self) -> Centre:
        size = self.a + self.b
        p = self.a / size
        return self.n * p, sqrt(self.n * p * (1 - p) * (size + self.n) / (size + 1))

    def expectation(self, *at: Expr) -> Expr:
        return self.n * self.a / (self.a + self.b)


@declare("poisson")
class Poisson(Scalar):
    rate: NonNegative
    support = NATURALS

    def _log_density(self, x: Expr) -> Expr:
        return weighted(x, log(self.rate)) - self.rate - lgamma(x + 1)

    def _log_tails(self, x: Expr) -> Tails:
        return gamma_tails(x + 1, self.rate).mirrored()

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return poisson_draw(rng, batch(self.rate))

    def centre(self) -> Centre:
        return self.rate, sqrt(self.rate)

    def expectation(self, *at: Expr) -> Expr:
        return self.rate

    def _size_biased(self) -> tuple[Scalar, int]:
        return self, 1


@declare("neg_binomial")
class NegativeBinomial(Scalar):
    mean: NonNegative
    phi: Positive
    support = NATURALS

    def _log_density(self, x: Expr) -> Expr:
        mean, phi = self.mean, self.phi
        dispersion = log_rising(phi, x) - x * log(phi)  # It vanishes in the Poisson limit.
        return dispersion + weighted(x, log(mean)) - (x + phi) * log1p(mean / phi) - lgamma(x + 1)

    def _log_tails(self, x: Expr) -> Tails:
        both = self.mean + self.phi
        return beta_tails(self.phi, x + 1, self.phi / both, self.mean / both)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return poisson_draw(rng, rng.standard_gamma(batch(self.phi)) / batch(self.phi) * batch(self.mean))

    def centre(self) -> Centre:
        return self.mean, sqrt(self.mean + square(self.mean) / self.phi)

    def expectation(self, *at: Expr) -> Expr:
        return self.mean

    def _size_biased(self) -> tuple[Scalar, int]:
        return NegativeBinomial(mean=self.mean * (1 + 1 / self.phi), phi=self.phi + 1), 1
