"""One request for each engine, each kind of model and each way to grow. `scale` multiplies what its title names."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

Request = dict[str, Any]
Maker = Callable[[Generator, int], Request]
MAKERS: dict[str, tuple[str, Maker]] = {}


def grows(title: str) -> Callable[[Maker], Maker]:
    def register(make: Maker) -> Maker:
        MAKERS[make.__name__] = title, make
        return make

    return register


def request(name: str, scale: int) -> Request:
    """As plain JSON values."""
    made = MAKERS[name][1](np.random.default_rng(zlib.crc32(name.encode())), scale)
    made["settings"] = {"seed": 1, "max_seconds": 120} | made.get("settings", {})
    return orjson.loads(orjson.dumps(made, default=lambda array: array.tolist()))


def program(code: str, data: dict[str, Any], **settings: Any) -> Request:
    return {"model": {"kind": "program", "code": code}, "data": data, "settings": settings}


def columns(prefix: str, matrix: np.ndarray) -> dict[str, Any]:
    return {f"{prefix}{k + 1}": column for k, column in enumerate(matrix.T)}


@grows("Exact, 50 rates")
def exact(rng: Generator, scale: int) -> Request:
    hours = rng.uniform(5, 50, 50 * scale)
    code = "faults ~ poisson(rate * hours); rate[1:length(hours)] ~ gamma(2, 4)"
    return program(code, {"faults": rng.poisson(0.5 * hours), "hours": hours})


def _doses(rng: Generator, rows: int, **settings: Any) -> Request:
    dose = rng.lognormal(0, 1, rows)
    code = """y ~ normal(floor + top * dose^hill / (half^hill + dose^hill), sigma)
        floor ~ normal(0, 2); top ~ half_normal(10); half ~ lognormal(0, 1); hill ~ lognormal(0, 0.5)
        sigma ~ half_normal(2)"""
    return program(code, {"dose": dose, "y": rng.normal(1 + 6 * dose**2 / (1.2**2 + dose**2), 0.6)}, **settings)


@grows("NUTS, dose response, 300 rows")
def nuts(rng: Generator, scale: int) -> Request:
    return _doses(rng, 300 * scale)


@grows("SMC, the same")
def smc(rng: Generator, scale: int) -> Request:
    return _doses(rng, 300 * scale, method="smc")


@grows("Laplace, the same")
def laplace(rng: Generator, scale: int) -> Request:
    return _doses(rng, 300 * scale, method="laplace")


@grows("Metropolis, a threshold, 300 rows")
def metropolis(rng: Generator, scale: int) -> Request:
    x = rng.uniform(0, 10, 300 * scale)
    code = "y ~ normal(where(x > cut, a, b), s); cut ~ uniform(0, 10); a ~ normal(0, 5); b ~ normal(0, 5)"
    return program(f"{code}; s ~ half_normal(3)", {"x": x, "y": rng.normal(np.where(x > 6.3, 2, 1), 1)})


@grows("ABC, 100 rows")
def abc(rng: Generator, scale: int) -> Request:
    summaries = {"centre": "mean(log(y))", "spread": "log(sd(log(y)))"}
    code = "y ~ weibull(k, s); k ~ lognormal(0, 0.5); s ~ lognormal(0, 1)"
    return program(code, {"y": 2 * rng.weibull(1.5, 100 * scale)}, method="abc", abc={"summaries": summaries})


@grows("Summed out, a hidden Markov chain, 300 steps")
def hidden_markov(rng: Generator, scale: int) -> Request:
    states = np.cumsum(rng.random(300 * scale) < 0.08) % 2
    code = """z[1] ~ categorical([0.5, 0.5]); for t in 2:length(y) { z[t] ~ categorical(P[z[t-1]]) }
        for k in 1:2 { P[k, 1:2] ~ dirichlet([2, 2]) }
        y ~ poisson(rate[z]); rate[1:2] ~ ordered(gamma(2, 0.3))"""
    return program(code, {"y": rng.poisson(np.array([2, 9])[states])})


@grows("Gibbs, 15 indicators, 200 rows")
def gibbs(rng: Generator, scale: int) -> Request:
    x = rng.normal(size=(200 * scale, 15))
    code = """y ~ bernoulli(inv_logit(a + X @ (used * b))); used[1:15] ~ bernoulli(0.3)
        b[1:15] ~ normal(0, 1); a ~ normal(0, 2)"""
    return program(code, {"X": x, "y": rng.random(len(x)) < expit(x[:, 0] - 0.7 * x[:, 1])})


@grows("Many parameters: 100 shrunken slopes")
def parameters(rng: Generator, scale: int) -> Request:
    x = rng.normal(size=(2000, 100 * scale))
    y = rng.normal(x @ rng.normal(0, 0.2, x.shape[1]))
    code = "y ~ normal(X @ b, s); b[1:cols(X)] ~ normal(0, t); t ~ half_normal(1); s ~ half_normal(2)"
    return program(code, {"X": x, "y": y})


@grows("Many groups: 100 clinics")
def groups(rng: Generator, scale: int) -> Request:
    clinic, age = rng.integers(0, 100 * scale, 1000 * scale), rng.normal(size=1000 * scale)
    stay = rng.gamma(3, np.exp(1 + 0.2 * age + rng.normal(0, 0.4, 100 * scale)[clinic]) / 3)
    code = """stay ~ gamma(k, k / exp(a + b * age + u[clinic])); u[levels(clinic)] ~ normal(0, t)
        a ~ normal(0, 3); b ~ normal(0, 1); t ~ half_normal(1); k ~ gamma(2, 0.3)"""
    return program(code, {"stay": stay, "age": age, "clinic": clinic})


@grows("A long series: 300 latent log rates")
def series(rng: Generator, scale: int) -> Request:
    level = lfilter([1], [1, -0.9], rng.normal(0, 0.2, 300 * scale))
    code = """y ~ poisson(exp(m + x)); x[1] ~ normal(0, 1); for t in 2:length(y) { x[t] ~ normal(r * x[t-1], s) }
        m ~ normal(0, 3); r ~ uniform(-1, 1); s ~ half_normal(1)"""
    return program(code, {"y": rng.poisson(np.exp(2 + level))})


@grows("A long program: 20 scalar statements")
def statements(rng: Generator, scale: int) -> Request:
    lines = [f"y{k} ~ student_t(4, m{k}, 1); m{k} ~ normal(m, 1)" for k in range(10 * scale)]
    return program("\n".join([*lines, "m ~ normal(0, 5)"]), {f"y{k}": rng.normal() for k in range(10 * scale)})


@grows("Formula: crossed counts, 1,000 rows")
def formula(rng: Generator, scale: int) -> Request:
    rows = 1000 * scale
    shop, week, price = rng.integers(0, 30 * scale, rows), rng.integers(0, 20, rows), rng.normal(size=rows)
    mean = np.exp(2 - 0.3 * price + rng.normal(0, 0.5, 30 * scale)[shop] + rng.normal(0, 0.2, 20)[week])
    model = {"kind": "formula", "formula": "sold ~ price + (1 | shop) + (1 | week)", "family": "negbinomial"}
    sold = rng.negative_binomial(5, 5 / (5 + mean))
    return {"model": model, "data": {"sold": sold, "price": price, "shop": shop, "week": week}}


@grows("Formula: a smooth, 300 rows")
def smooth(rng: Generator, scale: int) -> Request:
    x = rng.uniform(0, 6, 300 * scale)
    return {"model": {"kind": "formula", "formula": "y ~ s(x)"}, "data": {"x": x, "y": rng.normal(np.sin(x), 0.5)}}


@grows("Template: Koyck lags, 200 rows")
def template(rng: Generator, scale: int) -> Request:
    x = (rng.random(200 * scale) < 0.2) * 1.0
    y = lfilter([1], [1, -0.3], 1 + 2 * lfilter([1], [1, -0.6], x) + rng.normal(size=x.size))
    return {"model": {"kind": "template", "name": "koyck"}, "data": {"x": x, "y": y}}


@grows("Model averaging: 8 predictors")
def averaging(rng: Generator, scale: int) -> Request:
    x = rng.normal(size=(150, 8 * scale))
    y = rng.normal(x[:, :4] @ [1, -0.5, 0.3, 0.2])
    return {"model": {"kind": "model_averaging", "response": "y"}, "data": {"y": y} | columns("x", x)}


@grows("Structural VAR: 3 series, 200 rows")
def structural_var(rng: Generator, scale: int) -> Request:
    shocks = np.linalg.solve([[1, 0.6, 0], [-0.8, 1, 0], [0.2, -0.4, 1]], rng.normal(size=(3, 200 * scale)))
    up, down = "truncated(student_t(3, 0.5, 0.5), lower=0)", "truncated(student_t(3, -0.5, 0.5), upper=0)"
    model = {"kind": "structural_var", "lags": 4, "A": [[1, up, 0], [down, 1, 0], ["normal(0, 1)", down, 1]]}
    return {"model": model, "data": columns("s", lfilter([1], [1, -0.5], shocks).T)}


@grows("DCC-GARCH: 4 series, 500 rows")
def dcc_garch(rng: Generator, scale: int) -> Request:
    variance, average = np.ones(4), 0.6 * np.eye(4) + 0.4
    q, returns = average, np.empty((500 * scale, 4))
    for row in returns:
        z = np.linalg.cholesky(q) @ rng.normal(size=4) / np.sqrt(np.diag(q))
        row[:] = np.sqrt(variance) * z
        variance, q = 0.05 + 0.12 * row**2 + 0.83 * variance, 0.05 * average + 0.05 * np.outer(z, z) + 0.9 * q
    return {"model": {"kind": "dcc_garch"}, "data": columns("r", returns)}


@grows("Ethnobotany: 40 informants, 30 species")
def ethnobotany(rng: Generator, scale: int) -> Request:
    informant, species = np.indices((40 * scale, 30)).reshape(2, -1)
    uses = (rng.random((informant.size, 8)) < rng.beta(1, 5, (30, 8))[species]) * 1
    data = {"informant": informant, "sp_name": [f"plant {k}" for k in species]} | columns("use", uses)
    return {"model": {"kind": "ethnobotany"}, "data": data}
