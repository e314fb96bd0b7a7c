"""The benchmark's models, written as a user would write them, each with a simulator of its data.

The peers' interpreter imports this too, so it needs NumPy alone.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHAINS = 4
DRAWS = 1000

Array = NDArray[np.float64]
Data = dict[str, Any]
Simulator = Callable[[np.random.Generator, int], Data]


@dataclass(frozen=True)
class Model:
    name: str
    code: str
    scored: list[str]  # The variables whose draws are compared, and whose worst ESS counts.
    simulate: Simulator

    def data(self, scale: int = 1) -> Data:
        """The same data on every call. `scale` multiplies the groups where there are any, and the rows."""
        return self.simulate(np.random.default_rng(zlib.crc32(self.name.encode())), scale)


MODELS: dict[str, Model] = {}


def model(scored: str, code: str) -> Callable[[Simulator], Simulator]:
    def register(simulate: Simulator) -> Simulator:
        MODELS[simulate.__name__] = Model(simulate.__name__, code, scored.split(), simulate)
        return simulate

    return register


def predictors(rng: np.random.Generator, rows: int, columns: int, correlation: float) -> Array:
    values = rng.standard_normal((rows, columns))
    values *= np.sqrt(1 - correlation)
    values += np.sqrt(correlation) * rng.standard_normal((rows, 1))
    return values


def uneven_groups(rng: np.random.Generator, rows: int, groups: int) -> NDArray[np.int64]:
    """A group for each row, counted from 0."""
    return rng.choice(groups, rows, p=rng.dirichlet(np.full(groups, 3.0)))


@model(
    "mu tau effect",
    """
    estimate ~ normal(effect, se)
    effect[1:J] ~ normal(mu, tau)
    mu ~ normal(0, 1); tau ~ half_normal(0.5)
    """,
)
def meta_analysis(rng: np.random.Generator, scale: int) -> Data:
    studies = 12 * scale
    se = rng.uniform(0.2, 0.6, studies)
    return {"J": studies, "se": se, "estimate": rng.normal(rng.normal(0.3, 0.15, studies), se)}


@model(
    "a b sigma",
    """
    y ~ normal(a + X @ b, sigma)
    a ~ normal(0, 10); b[1:K] ~ normal(0, 2); sigma ~ exponential(0.5)
    """,
)
def linear(rng: np.random.Generator, scale: int) -> Data:
    design = predictors(rng, 2000 * scale, 12, correlation=0.8)
    return {"K": 12, "X": design, "y": rng.normal(3 + design @ rng.normal(0, 0.5, 12), 1.5)}


def binary_outcomes(rng: np.random.Generator, rows: int, columns: int) -> Data:
    design = predictors(rng, rows, columns, correlation=0.3)
    latent = rng.logistic(design @ rng.normal(0, 0.4, columns) - 0.5)
    return {"K": columns, "X": design, "y": (latent > 0).astype(np.int64)}


@model(
    "a b",
    """
    y ~ bernoulli(inv_logit(a + X @ b))
    a ~ normal(0, 2); b[1:K] ~ normal(0, 2)
    """,
)
def logistic(rng: np.random.Generator, scale: int) -> Data:
    return binary_outcomes(rng, 2000 * scale, 8)


@model(
    "a b tau phi site_effect",
    """
    count ~ neg_binomial(exp(a + b * x + site_effect[site]), phi)
    site_effect[1:J] ~ normal(0, tau)
    a ~ normal(0, 3); b ~ normal(0, 1); tau ~ half_normal(1); phi ~ exponential(0.2)
    """,
)
def grouped_counts(rng: np.random.Generator, scale: int) -> Data:
    rows, sites = 500 * scale, 30 * scale
    site, x = uneven_groups(rng, rows, sites), rng.standard_normal(rows)
    mean = np.exp(1.2 + 0.4 * x + rng.normal(0, 0.6, sites)[site])
    return {"J": sites, "site": site + 1, "x": x, "count": rng.negative_binomial(4, 4 / (4 + mean))}


@model(
    "mu omega alpha beta",
    """
    h[1] = 1
    for t in 2:T { h[t] = omega + alpha * (r[t-1] - mu)^2 + beta * h[t-1] }
    r ~ normal(mu, sqrt(h))
    mu ~ normal(0, 1); omega ~ half_normal(1); alpha ~ beta(2, 4); beta ~ beta(3, 2)
    """,
)
def garch(rng: np.random.Generator, scale: int) -> Data:
    shocks, variance = rng.standard_normal(300 * scale), 1.0
    for t in range(len(shocks)):
        shocks[t] *= np.sqrt(variance)
        variance = 0.2 + 0.25 * shocks[t] ** 2 + 0.55 * variance
    return {"T": len(shocks), "r": 0.05 + shocks}


@model(
    "share mu sigma",
    """
    y ~ mixture([share, 1 - share], normal(mu[1], sigma[1]), normal(mu[2], sigma[2]))
    mu[1:2] ~ ordered(normal(0, 3)); sigma[1:2] ~ lognormal(0, 0.5); share ~ beta(4, 4)
    """,
)
def mixture(rng: np.random.Generator, scale: int) -> Data:
    first = rng.random(600 * scale) < 0.4
    return {"y": rng.normal(np.where(first, -2, 2), np.where(first, 0.8, 1.2))}


@model(
    "m tau rho sigma B",
    """
    y ~ normal(B[person, 1] + B[person, 2] * time, sigma)
    B[1:J, 1:2] ~ multi_normal(m, diag(tau) @ Omega @ diag(tau))
    Omega ~ lkj(2, 2); rho = Omega[1, 2]
    m[1:2] ~ normal(0, 5); tau[1:2] ~ half_normal(2); sigma ~ half_normal(2)
    """,
)
def varying_slopes(rng: np.random.Generator, scale: int) -> Data:
    people, visits = 40 * scale, 10
    person, time = np.repeat(np.arange(people), visits), np.tile(np.linspace(-1.5, 1.5, visits), people)
    lines = rng.multivariate_normal([2, 0.5], [[1, 0.24], [0.24, 0.36]], people, method="cholesky")[person]
    return {"J": people, "person": person + 1, "time": time, "y": rng.normal(lines[:, 0] + lines[:, 1] * time, 0.8)}


@model(
    "a b sigma nu",
    """
    y ~ student_t(nu, a + X @ b, sigma)
    a ~ normal(0, 5); b[1:K] ~ normal(0, 2); sigma ~ half_normal(2); nu ~ gamma(2, 0.1)
    """,
)
def robust(rng: np.random.Generator, scale: int) -> Data:
    design = predictors(rng, 800 * scale, 5, correlation=0.4)
    return {"K": 5, "X": design, "y": 1 + design @ rng.normal(0, 1, 5) + 0.7 * rng.standard_t(4, len(design))}


@model(
    "b cuts",
    """
    rating ~ ordered_logistic(X @ b, cuts)
    b[1:K] ~ normal(0, 2); cuts[1:4] ~ ordered(normal(0, 3))
    """,
)
def ordinal(rng: np.random.Generator, scale: int) -> Data:
    design = predictors(rng, 800 * scale, 4, correlation=0.3)
    latent = rng.logistic(design @ rng.normal(0, 0.6, 4))
    return {"K": 4, "X": design, "rating": 1 + np.searchsorted([-1.8, -0.5, 0.6, 2.0], latent)}


@model(
    "a b shape",
    """
    time ~ censored(weibull(shape, exp(a + X @ b)), right=lost)
    a ~ normal(0, 3); b[1:K] ~ normal(0, 1); shape ~ lognormal(0, 0.5)
    """,
)
def survival(rng: np.random.Generator, scale: int) -> Data:
    design = predictors(rng, 800 * scale, 4, correlation=0.2)
    death = np.exp(1 + design @ rng.normal(0, 0.3, 4)) * rng.weibull(1.5, len(design))
    follow_up = rng.uniform(1, 6, len(design))
    return {"K": 4, "X": design, "time": np.minimum(death, follow_up), "lost": (death > follow_up).astype(np.int64)}


@model(
    "drift noise level",
    """
    y ~ normal(level, noise)
    level[1] ~ normal(0, 5)
    for t in 2:T { level[t] ~ normal(level[t-1], drift) }
    drift ~ half_normal(1); noise ~ half_normal(1)
    """,
)
def local_level(rng: np.random.Generator, scale: int) -> Data:
    level = np.cumsum(rng.normal(0, 0.5, 200 * scale))
    return {"T": len(level), "y": rng.normal(level, 0.7)}


def warm_up(rng: np.random.Generator, scale: int) -> Data:
    return {"y": rng.standard_normal(10 * scale)}


# Each sampler fits this first, untimed, so that no scored model pays for loading it.
WARM_UP = Model("warm_up", "y ~ cauchy(location, 1); location ~ normal(0, 1)", ["location"], warm_up)
