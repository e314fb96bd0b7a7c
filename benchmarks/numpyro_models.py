"""The benchmark's posteriors in NumPyro, each vectorised and in the parameterisation that suits its data."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import deterministic, factor, sample
from numpyro import distributions as dist

from benchmarks.models import Data

# Where a dense metric gave about as many effective draws per second as a diagonal one, or more.
DENSE = {"linear", "logistic", "garch", "mixture", "robust", "ordinal", "survival"}


def normal(name: str, sd: float, *shape: int) -> Any:
    return sample(name, dist.Normal(0, sd).expand(shape))


def ordered_normal(name: str, sd: float, length: int) -> Any:
    values = sample(name, dist.ImproperUniform(dist.constraints.ordered_vector, (), (length,)))
    factor(f"{name}_prior", dist.Normal(0, sd).log_prob(values).sum())
    return values


def warm_up(data: Data) -> None:
    sample("y", dist.Cauchy(normal("location", 1), 1), obs=data["y"])


def meta_analysis(data: Data) -> None:
    mu, tau = normal("mu", 1), sample("tau", dist.HalfNormal(0.5))
    effect = deterministic("effect", mu + tau * normal("z", 1, data["J"]))
    sample("estimate", dist.Normal(effect, data["se"]), obs=data["estimate"])


def linear(data: Data) -> None:
    mean = normal("a", 10) + data["X"] @ normal("b", 2, data["K"])
    sample("y", dist.Normal(mean, sample("sigma", dist.Exponential(0.5))), obs=data["y"])


def logistic(data: Data) -> None:
    sample("y", dist.BernoulliLogits(normal("a", 2) + data["X"] @ normal("b", 2, data["K"])), obs=data["y"])


def grouped_counts(data: Data) -> None:
    a, b = normal("a", 3), normal("b", 1)
    tau, phi = sample("tau", dist.HalfNormal(1)), sample("phi", dist.Exponential(0.2))
    intercept = sample("intercept", dist.Normal(a, tau).expand([data["J"]]))  # Centred on `a`, which frees `a`.
    deterministic("site_effect", intercept - a)
    log_odds = intercept[data["site"] - 1] + b * data["x"] - jnp.log(phi)
    count, (distinct, repeats) = data["count"], np.unique(data["count"], return_counts=True)
    normaliser = repeats @ (jax.lax.lgamma(distinct + phi) - jax.lax.lgamma(phi))
    factor("count", normaliser + (count * log_odds - (count + phi) * jax.nn.softplus(log_odds)).sum())


def garch(data: Data) -> None:
    mu, omega = normal("mu", 1), sample("omega", dist.HalfNormal(1))
    alpha, beta = sample("alpha", dist.Beta(2, 4)), sample("beta", dist.Beta(3, 2))
    news = omega + alpha * (data["r"][:-1] - mu) ** 2
    _, later = jax.lax.scan(lambda variance, new: (new + beta * variance,) * 2, 1.0, news)
    sample("r", dist.Normal(mu, jnp.sqrt(jnp.concatenate([jnp.ones(1), later]))), obs=data["r"])


def mixture(data: Data) -> None:
    mu, share = ordered_normal("mu", 3, 2), sample("share", dist.Beta(4, 4))
    sigma = sample("sigma", dist.LogNormal(0, 0.5).expand([2]))
    first, second = (dist.Normal(mu[k], sigma[k]).log_prob(data["y"]) for k in range(2))
    factor("y", jnp.logaddexp(jnp.log(share) + first, jnp.log1p(-share) + second).sum())


def varying_slopes(data: Data) -> None:
    m, tau = normal("m", 5, 2), sample("tau", dist.HalfNormal(2).expand([2]))
    # With two dimensions LKJ(2) is a stretched beta(2, 2), and the slope is normal given the intercept.
    rho = deterministic("rho", 2 * sample("unit_rho", dist.Beta(2, 2)) - 1)
    intercept = sample("intercept", dist.Normal(m[0], tau[0]).expand([data["J"]]))
    slope = sample(
        "slope", dist.Normal(m[1] + rho * tau[1] / tau[0] * (intercept - m[0]), tau[1] * jnp.sqrt(1 - rho**2))
    )
    deterministic("B", jnp.stack([intercept, slope], axis=1))
    person = data["person"] - 1
    mean = intercept[person] + slope[person] * data["time"]
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal(2))), obs=data["y"])


def robust(data: Data) -> None:
    mean = normal("a", 5) + data["X"] @ normal("b", 2, data["K"])
    nu, sigma = sample("nu", dist.Gamma(2, 0.1)), sample("sigma", dist.HalfNormal(2))
    normaliser = len(data["y"]) * dist.StudentT(nu, 0, sigma).log_prob(0)
    factor("y", normaliser - (nu + 1) / 2 * jnp.log1p(((data["y"] - mean) / sigma) ** 2 / nu).sum())


def ordinal(data: Data) -> None:
    eta = data["X"] @ normal("b", 2, data["K"])
    edges = jnp.concatenate([jnp.array([-100.0]), ordered_normal("cuts", 3, 4), jnp.array([100.0])])
    below, above = edges[data["rating"] - 1], edges[data["rating"]]  # Only the observed rating's probability is needed.
    factor("rating", jnp.log(jax.nn.sigmoid(above - eta) - jax.nn.sigmoid(below - eta)).sum())


def survival(data: Data) -> None:
    log_scale = normal("a", 3) + data["X"] @ normal("b", 1, data["K"])
    shape = sample("shape", dist.LogNormal(0, 0.5))
    log_hazard_so_far = shape * (np.log(data["time"]) - log_scale)
    factor("time", ((1 - data["lost"]) * (jnp.log(shape) + log_hazard_so_far) - jnp.exp(log_hazard_so_far)).sum())


def local_level(data: Data) -> None:
    drift, noise = sample("drift", dist.HalfNormal(1)), sample("noise", dist.HalfNormal(1))
    level = sample("level", dist.ImproperUniform(dist.constraints.real, (), (data["T"],)))
    factor("walk", dist.Normal(0, 5).log_prob(level[0]) + dist.Normal(0, drift).log_prob(jnp.diff(level)).sum())
    sample("y", dist.Normal(level, noise), obs=data["y"])


def build(name: str, data: Data) -> Callable[[], None]:
    return lambda: globals()[name](data)
