"""The benchmark's posteriors in PyMC, for nutpie, in the same forms as the NumPyro ones."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from benchmarks.models import Data

# Where nutpie's low-rank metric gave about as many effective draws per second as its diagonal one, or more.
LOW_RANK = {"linear", "garch", "mixture", "robust", "ordinal", "survival"}


def ordered_normal(name: str, sd: float, length: int) -> Any:
    ordered = pm.distributions.transforms.ordered
    return pm.Normal(name, 0, sd, shape=length, transform=ordered, initval=np.linspace(-1, 1, length))


def warm_up(data: Data) -> None:
    pm.Cauchy("y", pm.Normal("location", 0, 1), 1, observed=data["y"])


def meta_analysis(data: Data) -> None:
    mu, tau = pm.Normal("mu", 0, 1), pm.HalfNormal("tau", 0.5)
    effect = pm.Deterministic("effect", mu + tau * pm.Normal("z", shape=data["J"]))
    pm.Normal("estimate", effect, data["se"], observed=data["estimate"])


def linear(data: Data) -> None:
    mean = pm.Normal("a", 0, 10) + data["X"] @ pm.Normal("b", 0, 2, shape=data["K"])
    pm.Normal("y", mean, pm.Exponential("sigma", 0.5), observed=data["y"])


def logistic(data: Data) -> None:
    log_odds = pm.Normal("a", 0, 2) + data["X"] @ pm.Normal("b", 0, 2, shape=data["K"])
    pm.Potential("y", -pt.softplus((1 - 2 * data["y"]) * log_odds).sum())


def grouped_counts(data: Data) -> None:
    a, b = pm.Normal("a", 0, 3), pm.Normal("b", 0, 1)
    tau, phi = pm.HalfNormal("tau", 1), pm.Exponential("phi", 0.2)
    intercept = pm.Normal("intercept", a, tau, shape=data["J"])
    pm.Deterministic("site_effect", intercept - a)
    log_odds = intercept[data["site"] - 1] + b * data["x"] - pt.log(phi)
    count, (distinct, repeats) = data["count"], np.unique(data["count"], return_counts=True)
    normaliser = (repeats * (pt.gammaln(distinct + phi) - pt.gammaln(phi))).sum()
    pm.Potential("count", normaliser + (count * log_odds - (count + phi) * pt.softplus(log_odds)).sum())


def garch(data: Data) -> None:
    mu, omega = pm.Normal("mu", 0, 1), pm.HalfNormal("omega", 1)
    alpha, beta = pm.Beta("alpha", 2, 4), pm.Beta("beta", 3, 2)
    variance = pt.concatenate([pt.ones(1), omega + alpha * (data["r"][:-1] - mu) ** 2])
    # The recurrence is linear, so a few doubling steps over the whole series replace PyTensor's slow `scan`.
    for lag in (2**power for power in range((data["T"] - 1).bit_length())):
        variance = pt.inc_subtensor(variance[lag:], beta**lag * variance[:-lag])
    pm.Normal("r", mu, pt.sqrt(variance), observed=data["r"])


def mixture(data: Data) -> None:
    mu, share = ordered_normal("mu", 3, 2), pm.Beta("share", 4, 4)
    sigma = pm.LogNormal("sigma", 0, 0.5, shape=2)
    first, second = (pm.logp(pm.Normal.dist(mu[k], sigma[k]), data["y"]) for k in range(2))
    pm.Potential("y", pt.logaddexp(pt.log(share) + first, pt.log1p(-share) + second).sum())


def varying_slopes(data: Data) -> None:
    m, tau = pm.Normal("m", 0, 5, shape=2), pm.HalfNormal("tau", 2, shape=2)
    rho = pm.Deterministic("rho", 2 * pm.Beta("unit_rho", 2, 2) - 1)
    intercept = pm.Normal("intercept", m[0], tau[0], shape=data["J"])
    slope = pm.Normal("slope", m[1] + rho * tau[1] / tau[0] * (intercept - m[0]), tau[1] * pt.sqrt(1 - rho**2))
    pm.Deterministic("B", pt.stack([intercept, slope], axis=1))
    person = data["person"] - 1
    pm.Normal("y", intercept[person] + slope[person] * data["time"], pm.HalfNormal("sigma", 2), observed=data["y"])


def robust(data: Data) -> None:
    mean = pm.Normal("a", 0, 5) + data["X"] @ pm.Normal("b", 0, 2, shape=data["K"])
    pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfNormal("sigma", 2), observed=data["y"])


def ordinal(data: Data) -> None:
    eta = data["X"] @ pm.Normal("b", 0, 2, shape=data["K"])
    edges = pt.concatenate([[-100.0], ordered_normal("cuts", 3, 4), [100.0]])
    below, above = edges[data["rating"] - 1], edges[data["rating"]]
    pm.Potential("rating", pt.log(pt.sigmoid(above - eta) - pt.sigmoid(below - eta)).sum())


def survival(data: Data) -> None:
    log_scale = pm.Normal("a", 0, 3) + data["X"] @ pm.Normal("b", 0, 1, shape=data["K"])
    shape = pm.LogNormal("shape", 0, 0.5)
    log_hazard_so_far = shape * (np.log(data["time"]) - log_scale)
    pm.Potential("time", ((1 - data["lost"]) * (pt.log(shape) + log_hazard_so_far) - pt.exp(log_hazard_so_far)).sum())


def local_level(data: Data) -> None:
    drift, noise = pm.HalfNormal("drift", 1), pm.HalfNormal("noise", 1)
    level = pm.Flat("level", shape=data["T"])
    steps = pm.logp(pm.Normal.dist(0, drift), level[1:] - level[:-1])
    pm.Potential("walk", pm.logp(pm.Normal.dist(0, 5), level[0]) + steps.sum())
    pm.Normal("y", level, noise, observed=data["y"])


def build(name: str, data: Data) -> Any:
    with pm.Model() as model:
        globals()[name](data)
    return model
