"""The models that are calibrated: each a program, beside a simulator in NumPy and SciPy that shares no code with it.

Data are mostly few, so that priors and Jacobians matter and the posteriors are far from normal.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special, stats

from benchmarks.models import Array, Data

Values = SimpleNamespace  # Parameters by name. The first axis is over draws, and a scalar is a column.
Family = Callable[[Values], Any]  # Gives the frozen SciPy distribution of `y`, with a row for each draw.


@dataclass(frozen=True)
class Simulation:
    truth: dict[str, Array]  # As one draw.
    data: Data
    log_likelihood: Callable[[Values], Array]


Simulator = Callable[[Generator], Simulation]


@dataclass(frozen=True)
class Case:
    name: str
    code: str
    simulate: Simulator
    method: str  # What the fit should report, so that a case cannot drift to another engine unseen.
    note: str  # Likewise, a pattern that its notes should match.
    small: int  # Simulations in the test suite.
    settings: dict[str, Any]


CASES: dict[str, Case] = {}


def case(reported: str, note: str, small: int, code: str, /, **settings: Any) -> Callable[[Simulator], Simulator]:
    def register(simulate: Simulator) -> Simulator:
        CASES[simulate.__name__] = Case(simulate.__name__, code, simulate, reported, note, small, settings)
        return simulate

    return register


def _observe(rng: Generator, truth: dict[str, Any], family: Family, **data: Any) -> Simulation:
    drawn = {name: np.atleast_1d(value)[None] for name, value in truth.items()}
    source = family(Values(**drawn))
    y = source.rvs(random_state=rng).ravel()
    log_density = "logpmf" if hasattr(source, "logpmf") else "logpdf"
    return Simulation(drawn, data | {"y": y}, lambda v: getattr(family(v), log_density)(y).sum(axis=1))


def _pick(table: Array, labels: Array) -> Array:
    return np.take_along_axis(table, labels.astype(int) - 1, axis=1)


@case("exact", "closed form", 100, "y ~ binomial(n, p); p[1:3] ~ beta(0.7, 2)")
def beta_binomial(rng: Generator) -> Simulation:
    n = np.array([1, 5, 40])
    return _observe(rng, {"p": rng.beta(0.7, 2, 3)}, lambda v: stats.binom(n, v.p), n=n)


@case("exact", "closed form", 100, "y ~ poisson(rate * hours); rate ~ gamma(1.5, 2)")
def gamma_poisson(rng: Generator) -> Simulation:
    hours = rng.uniform(0.1, 0.7, 3)
    return _observe(rng, {"rate": rng.gamma(1.5, 1 / 2)}, lambda v: stats.poisson(v.rate * hours), hours=hours)


@case("exact", "closed form", 100, "y ~ multinomial(p); p ~ dirichlet([0.5, 1, 3])")
def dirichlet_multinomial(rng: Generator) -> Simulation:
    p = rng.dirichlet([0.5, 1, 3])
    y = rng.multinomial(8, p)
    return Simulation({"p": p[None]}, {"y": y}, lambda v: special.xlogy(y, v.p).sum(axis=1))


@case("exact", "closed form", 100, "y ~ normal(X @ b, var=s2); b[1:3] ~ normal(1, var=4 * s2); s2 ~ inv_gamma(3, 2)")
def conjugate_regression(rng: Generator) -> Simulation:
    x, s2 = rng.normal(1, 1, (6, 3)), 2 / rng.gamma(3)
    truth = {"b": rng.normal(1, 2 * np.sqrt(s2), 3), "s2": s2}
    return _observe(rng, truth, lambda v: stats.norm(v.b @ x.T, np.sqrt(v.s2)), X=x)


@case(
    "exact", "", 100, "y ~ binomial(n, p); n ~ discrete_uniform(3, 12); p ~ discrete([0.2, 0.5, 0.8], [0.5, 0.3, 0.2])"
)
def enumerated(rng: Generator) -> Simulation:
    truth = {"n": rng.integers(3, 13), "p": rng.choice([0.2, 0.5, 0.8], p=[0.5, 0.3, 0.2])}
    return _observe(rng, truth, lambda v: stats.binom(v.n.astype(int), v.p * np.ones(3)))


# So short a warm-up never switches to split HMC.
@case(
    "nuts",
    "^(?!.*split HMC)",
    30,
    "y ~ student_t(4, a + b * x, s); a ~ normal(0, 2); b ~ normal(0, 1); s ~ gamma(2, 2)",
    warmup=80,
)
def plain_nuts(rng: Generator) -> Simulation:
    x, truth = rng.normal(1, 1, 8), {"a": rng.normal(0, 2), "b": rng.normal(), "s": rng.gamma(2, 1 / 2)}
    return _observe(rng, truth, lambda v: stats.t(4, v.a + v.b * x, v.s), x=x)


@case("nuts", "split HMC", 30, "y ~ bernoulli(inv_logit(X @ b)); b[1:4] ~ normal(0, 1.5)")
def split_hmc(rng: Generator) -> Simulation:
    x = rng.normal(0.5, 1, (30, 4))
    return _observe(rng, {"b": rng.normal(0, 1.5, 4)}, lambda v: stats.bernoulli(special.expit(v.b @ x.T)), X=x)


@case("nuts", "split HMC with 1 gradient", 8, "y ~ bernoulli(inv_logit(X @ b)); b[1:5] ~ normal(0, 0.5)")
def one_step_hmc(rng: Generator) -> Simulation:
    x = rng.normal(0.5, 1, (1500, 5))
    return _observe(rng, {"b": rng.normal(0, 0.5, 5)}, lambda v: stats.bernoulli(special.expit(v.b @ x.T)), X=x)


@case(
    "nuts",
    "`a`, `b` is sampled centred",
    8,
    """
    y ~ poisson(exp(m + a[g] + b[h])); m ~ normal(1, 0.5)
    a[1:40] ~ normal(0, sa); b[1:6] ~ normal(0, sb); sa ~ half_normal(0.5); sb ~ exponential(3)
    """,
)
def crossed_effects(rng: Generator) -> Simulation:
    g, h, sa, sb = rng.integers(1, 41, 100), rng.integers(1, 7, 100), abs(rng.normal(0, 0.5)), rng.exponential(1 / 3)
    truth = {"m": rng.normal(1, 0.5), "a": rng.normal(0, sa, 40), "b": rng.normal(0, sb, 6), "sa": sa, "sb": sb}
    return _observe(rng, truth, lambda v: stats.poisson(np.exp(v.m + v.a[:, g - 1] + v.b[:, h - 1])), g=g, h=h)


@case(
    "nuts",
    "`a` is sampled centred",
    25,
    "y ~ normal(a[g], s); a[1:5] ~ normal(mu, tau); mu ~ normal(0, 2); tau ~ half_normal(1); s ~ lognormal(0, 0.5)",
)
def hierarchy(rng: Generator) -> Simulation:
    g, mu, tau = np.repeat([1, 2, 3, 4, 5], [1, 1, 3, 8, 25]), rng.normal(0, 2), abs(rng.normal())
    truth = {"a": rng.normal(mu, tau, 5), "mu": mu, "tau": tau, "s": rng.lognormal(0, 0.5)}
    return _observe(rng, truth, lambda v: stats.norm(v.a[:, g - 1], v.s), g=g)


@case(
    "nuts",
    "`h` is sampled centred",
    15,
    """
    y ~ poisson(exp(1 + h))
    h[1] ~ normal(0, s / sqrt(1 - phi^2))
    for t in 2:12 { h[t] ~ normal(phi * h[t-1], s) }
    phi ~ uniform(-0.5, 0.95); s ~ half_normal(0.5)
    """,
)
def autoregression(rng: Generator) -> Simulation:
    phi, s = rng.uniform(-0.5, 0.95), abs(rng.normal(0, 0.5))
    h = [rng.normal(0, s / np.sqrt(1 - phi**2))]
    for _ in range(11):
        h.append(rng.normal(phi * h[-1], s))
    return _observe(rng, {"h": h, "phi": phi, "s": s}, lambda v: stats.poisson(np.exp(1 + v.h)))


@case(
    "nuts",
    "",
    20,
    """
    y ~ normal(concat(w, c, [a, b, above, below]), 0.7)
    w ~ dirichlet([2, 1.5, 3]); c[1:3] ~ ordered(normal(0, 1))
    a ~ beta(1.5, 2); b ~ uniform(0, 1 - a)
    above ~ truncated(normal(a, 1), lower=0.5); below ~ truncated(normal(0, 1), upper=b)
    """,
)
def constrained(rng: Generator) -> Simulation:
    a = rng.beta(1.5, 2)
    b = rng.uniform(0, 1 - a)
    truth = {"w": rng.dirichlet([2, 1.5, 3]), "c": np.sort(rng.normal(size=3)), "a": a, "b": b}
    truth["above"] = stats.truncnorm.rvs(0.5 - a, np.inf, loc=a, random_state=rng)
    truth["below"] = stats.truncnorm.rvs(-np.inf, b, random_state=rng)
    return _observe(rng, truth, lambda v: stats.norm(np.hstack([v.w, v.c, v.a, v.b, v.above, v.below]), 0.7))


@case(
    "nuts",
    "",
    10,
    """
    r = [R[1, 2], R[1, 3], R[2, 3]]; s = [S[1, 1], S[1, 2], S[2, 2]]
    y ~ normal(concat(r, s, [sin(angle)]), 0.7)
    R ~ lkj(3, 2); S ~ wishart(4, identity(2) / 4); angle ~ von_mises(3, 1)
    """,
)
def matrices_and_angles(rng: Generator) -> Simulation:
    # The correlations of a Wishart matrix with 2 eta + K - 1 degrees of freedom are LKJ(eta).
    wide, narrow = rng.normal(size=(6, 3)), rng.normal(0, 0.5, (4, 2))
    wide /= np.linalg.norm(wide, axis=0)
    truth = {"r": (wide.T @ wide)[np.triu_indices(3, 1)], "s": (narrow.T @ narrow)[np.triu_indices(2)]}
    truth["angle"] = rng.vonmises(3, 1)
    return _observe(rng, truth, lambda v: stats.norm(np.hstack([v.r, v.s, np.sin(v.angle)]), 0.7))


@case("nuts", "", 20, "y ~ uniform(low, high); low ~ normal(-1, 1); high ~ truncated(normal(1, 1), lower=low)")
def bounded_by_data(rng: Generator) -> Simulation:
    low = rng.normal(-1)
    truth = {"low": low, "high": stats.truncnorm.rvs(low - 1, np.inf, loc=1, random_state=rng)}
    return _observe(rng, truth, lambda v: stats.uniform(v.low * np.ones(4), v.high - v.low))


# The components have different priors, since exchangeable ones are relabelled and the truth is not.
@case(
    "nuts",
    "summed out",
    20,
    """
    y ~ normal(m[z], s); z[1:10] ~ categorical(w)
    m[1] ~ normal(-1, 0.7); m[2] ~ normal(1, 0.7); s ~ lognormal(0, 0.3); w ~ dirichlet([3, 2])
    """,
)
def mixture_labels(rng: Generator) -> Simulation:
    w = rng.dirichlet([3, 2])
    truth = {"z": rng.choice([1, 2], 10, p=w), "w": w, "m": rng.normal([-1, 1], 0.7), "s": rng.lognormal(0, 0.3)}
    return _observe(rng, truth, lambda v: stats.norm(_pick(v.m, v.z), v.s))


@case(
    "nuts",
    "summed out",
    12,
    """
    y ~ poisson(where(t < k, early, late))
    k ~ discrete_uniform(1, 15); early ~ gamma(3, 1); late ~ lognormal(1, 0.5)
    """,
)
def change_point(rng: Generator) -> Simulation:
    t, truth = np.arange(1, 16), {"k": rng.integers(1, 16), "early": rng.gamma(3), "late": rng.lognormal(1, 0.5)}
    return _observe(rng, truth, lambda v: stats.poisson(np.where(t < v.k, v.early, v.late)), t=t)


@case(
    "nuts",
    "forward algorithm",
    10,
    """
    y ~ normal(m[z], 1)
    z[1] ~ categorical([0.3, 0.7])
    for t in 2:12 { z[t] ~ categorical(P[z[t-1]]) }
    P[1, 1:2] ~ dirichlet([4, 1]); P[2, 1:2] ~ dirichlet([2, 3]); m[1] ~ normal(-1, 0.5); m[2] ~ normal(1, 0.5)
    """,
)
def hidden_markov(rng: Generator) -> Simulation:
    moves, z = np.array([rng.dirichlet([4, 1]), rng.dirichlet([2, 3])]), [rng.choice([1, 2], p=[0.3, 0.7])]
    for _ in range(11):
        z.append(rng.choice([1, 2], p=moves[z[-1] - 1]))
    return _observe(rng, {"z": z, "P": moves, "m": rng.normal([-1, 1], 0.5)}, lambda v: stats.norm(_pick(v.m, v.z)))


@case(
    "gibbs",
    "",
    12,
    """
    y ~ normal(X @ (g * b), s)
    g[1:12] ~ bernoulli(p); b[1:12] ~ normal(0, where(g == 1, 1.5, 0.3)); p ~ beta(2, 3); s ~ lognormal(0, 0.4)
    """,
)
def inclusion(rng: Generator) -> Simulation:
    x, p = rng.normal(size=(20, 12)) + rng.normal(0, 0.7, (20, 1)), rng.beta(2, 3)
    g = rng.binomial(1, p, 12)
    truth = {"g": g, "b": rng.normal(0, np.where(g, 1.5, 0.3)), "p": p, "s": rng.lognormal(0, 0.4)}
    return _observe(rng, truth, lambda v: stats.norm((v.g * v.b) @ x.T, v.s), X=x)


@case("gibbs", "", 20, "y ~ binomial(n[g], p); n[1:3] ~ poisson(rate); rate ~ gamma(6, 0.5); p ~ beta(4, 4)")
def unknown_counts(rng: Generator) -> Simulation:
    g, rate = np.array([1, 1, 2, 2, 3]), rng.gamma(6, 2)
    truth = {"n": rng.poisson(rate, 3), "rate": rate, "p": rng.beta(4, 4)}
    return _observe(rng, truth, lambda v: stats.binom(v.n[:, g - 1].astype(int), v.p), g=g)


@case("gibbs", "", 8, "y ~ normal(n[1:15] + 0.5 * n[2:16], s); n[1:16] ~ poisson(r); r ~ gamma(4, 1); s ~ gamma(8, 8)")
def many_counts(rng: Generator) -> Simulation:
    r = rng.gamma(4)
    truth = {"n": rng.poisson(r, 16), "r": r, "s": rng.gamma(8, 1 / 8)}
    return _observe(rng, truth, lambda v: stats.norm(v.n[:, :-1] + 0.5 * v.n[:, 1:], v.s))


@case(
    "metropolis",
    "",
    20,
    "y ~ normal(where(x > c, b, a), s); c ~ uniform(0, 1); a ~ normal(0, 1); b ~ normal(1, 1); s ~ gamma(3, 4)",
)
def jump(rng: Generator) -> Simulation:
    x = rng.uniform(size=12)
    truth = {"c": rng.uniform(), "a": rng.normal(), "b": rng.normal(1), "s": rng.gamma(3, 1 / 4)}
    return _observe(rng, truth, lambda v: stats.norm(np.where(x > v.c, v.b, v.a), v.s), x=x)


@case(
    "smc",
    "",
    8,
    "y ~ normal(a^2 + b * x, s); a ~ normal(0.5, 1.5); b ~ normal(0, 1); s ~ gamma(3, 6)",
    method="smc",
)
def two_modes(rng: Generator) -> Simulation:
    x, truth = rng.normal(size=6), {"a": rng.normal(0.5, 1.5), "b": rng.normal(), "s": rng.gamma(3, 1 / 6)}
    return _observe(rng, truth, lambda v: stats.norm(v.a**2 + v.b * x, v.s), x=x)
