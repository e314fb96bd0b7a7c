"""Summing out is checked against adding up the model as written over every value of its discrete parameters."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from bayesd.compiled import CompiledModel
from bayesd.discrete import sum_out
from bayesd.discrete.factors import log_density
from bayesd.elements import Layout
from bayesd.ir.execute import execute, pointwise
from bayesd.ir.schedule import schedule
from bayesd.ir.statements import Score
from bayesd.language.build import build_model
from tests.oracle import assert_compiled_right

Y = [-0.6, 0.4, 3.4, 1.6, -1.1]
COUNTS = [5, 7, 4, 6, 8, 5, 3, 0, 1, 2, 0, 2]
MEANS = "; mu[1:K] ~ normal(0, 2); w ~ dirichlet(rep(2, K))"
MOVES = MEANS + "; P[1:K, 1:K] ~ dirichlet(rep(2, K))"
CHAIN = "z[1] ~ categorical(w); for t in 2:T { z[t] ~ categorical(P[z[t-1]]) }"
RATES = "; r[1:3] ~ gamma(2, 0.5)"

# Each has its program, its data, the values of each variable that is summed out, and its number of units.
CASES = {
    "labels in a loop": (
        "for i in 1:5 { z[i] ~ categorical(w); y[i] ~ normal(mu[z[i]], 1) }" + MEANS,
        {"y": Y, "K": 3},
        {"z": [1, 2, 3]},
        5,
    ),
    "many labels, vectorised": (
        "z[1:3] ~ categorical(w); y ~ normal(mu[z], 1)" + MEANS,
        {"y": Y[:3], "K": 10},
        {"z": range(1, 11)},
        3,
    ),
    "groups of unequal size, and one with no rows": (
        "z[1:4] ~ categorical(w); y ~ normal(mu[z[g]], 1); n ~ poisson(exp(mu[z[h]]))" + MEANS,
        {"y": Y, "g": [3, 1, 3, 3, 2], "n": [2, 0], "h": [2, 1], "K": 5},
        {"z": range(1, 6)},
        4,
    ),
    "occupancy": (
        "for i in 1:3 { z[i] ~ bernoulli(psi); y[i, 1:2] ~ bernoulli(z[i] * p); k[i] ~ binomial(4, z[i] * p) }"
        "; psi ~ beta(1, 1); p ~ beta(2, 2)",
        {"y": [[0, 1], [0, 0], [0, 0]], "k": [2, 0, 1]},
        {"z": [0, 1]},
        3,
    ),
    "derived in several statements": (
        "z[1:5] ~ categorical(w); m[1] = 2 * mu[z[1]]; for i in 2:5 { m[i] = mu[z[i]] }; y ~ normal(m, 1)" + MEANS,
        {"y": Y, "K": 2},
        {"z": [1, 2]},
        5,
    ),
    "some labels given": (
        "z ~ categorical(w); y ~ normal(mu[z], 1)" + MEANS,
        {"y": Y, "z": [1, None, 2, None, None], "K": 2},
        {"z": [1, 2]},
        3,
    ),
    "two labels a row": (
        "z[1:3] ~ categorical(w); u[1:3] ~ bernoulli(0.2); y ~ normal(mu[z], 1 + 4 * u)" + MEANS,
        {"y": Y[:3], "K": 3},
        {"z": [1, 2, 3], "u": [0, 1]},
        3,
    ),
    "vectors": (
        "for i in 1:2 { z[i] ~ categorical(w); y[i] ~ multi_normal([mu[z[i]], 0], s[z[i]] * identity(2)) }"
        "; s[1:2] ~ gamma(2, 1)" + MEANS,
        {"y": [[0.1, 1], [2, -1]], "K": 2},
        {"z": [1, 2]},
        2,
    ),
    "listed values": (
        "nu ~ discrete([30, 1.5, 4], [0.2, 0.3, 0.5]); y ~ student_t(nu, m, 1); m ~ normal(0, 1)",
        {"y": Y},
        {"nu": [1.5, 4, 30]},
        1,
    ),
    "a change point": (
        "for t in 1:12 { y[t] ~ poisson(where(t < c, r[1], r[2])) }; c ~ discrete_uniform(2, 12)" + RATES,
        {"y": COUNTS},
        {"c": range(2, 13)},
        1,
    ),
    "a threshold in unsorted data": (
        "y ~ poisson(r[1 + (x > c)]); c ~ binomial(14, 0.4)" + RATES,
        {"y": COUNTS, "x": COUNTS[::-1]},
        {"c": range(15)},
        1,
    ),
    "two change points, with rows that the middle rules out": (
        "for t in 1:12 { y[t] ~ binomial(where(t < c, 9, where(t <= d, 5, 8)), inv_logit(r[1 + (t >= c) + (t > d)])) }"
        "; c ~ discrete_uniform(2, 10); d ~ discrete_uniform(c + 1, 11)" + RATES,
        {"y": COUNTS},
        {"c": range(2, 11), "d": range(3, 12)},
        1,
    ),
    "a bend": (
        "for t in 1:12 { y[t] ~ normal(r[1] - r[2] * where(t < c, 0, t - c), 2) }; c ~ discrete_uniform(1, 12)" + RATES,
        {"y": COUNTS},
        {"c": range(1, 13)},
        1,
    ),
    "a chain": (CHAIN + "; y ~ normal(mu[z], 1)" + MOVES, {"y": Y * 2, "T": 10, "K": 2}, {"z": [1, 2]}, 1),
    "a chain of many states": (
        CHAIN + "; y ~ normal(mu[z], 1)" + MOVES,
        {"y": Y, "T": 5, "K": 5},
        {"z": range(1, 6)},
        1,
    ),
    "survival in several sequences": (
        "for i in 1:2 { z[i, 1] = 1; for t in 2:6 { z[i, t] ~ bernoulli(phi * z[i, t-1])"
        "; y[i, t] ~ bernoulli(p * z[i, t]) } }; phi ~ beta(2, 2); p ~ beta(2, 2)",
        {"y": [[1, 0, 1, 0, 0, 0], [1, 0, 0, 0, 0, 0]]},
        {"z": [0, 1]},
        2,
    ),
    "switching with a lag": (
        "for t in 1:8 { z[t] ~ categorical(where(t == 1, w, P[z[t-1]])) }"
        "; for t in 2:8 { y[t] ~ normal(mu[z[t]] + 0.5 * (y[t-1] - mu[z[t-1]]), 1) }" + MOVES,
        {"y": (Y * 2)[:8], "K": 2},
        {"z": [1, 2]},
        1,
    ),
    "a chain of second order": (
        "z[1:2] ~ bernoulli(0.5); for t in 3:10 { z[t] ~ bernoulli(inv_logit(a * z[t-1] - z[t-2])) }"
        "; y ~ normal(2 * z, 1); a ~ normal(0, 1)",
        {"y": Y * 2},
        {"z": [0, 1]},
        1,
    ),
}


def total(terms, store, count):
    found = np.zeros(count)
    for term in terms:
        score = Score(log_density(term), loops=term.loops, when=term.when)
        with np.errstate(invalid="ignore"):
            found += pointwise(score, store, count).sum(axis=0)
    return np.where(np.isnan(found), -np.inf, found)


def enumerate_all(model, continuous, choices):
    """Every setting of the discrete elements (elements, settings), and the log of its weight."""
    layout = Layout(model)
    parts = [part for part in layout.stored if part.variable.name in choices]
    settings = np.array(list(itertools.product(*(choices[p.variable.name] for p in parts for _ in p.offsets))), float).T
    count, rows = settings.shape[1], iter(settings)
    store = {array: np.repeat(values, count, axis=-1) for array, values in continuous.items()}
    for part in parts:
        values = np.full((part.variable.array.size, count), np.nan)
        values[part.offsets] = [next(rows) for _ in part.offsets]
        store[part.variable.array] = values.reshape(*part.variable.array.shape, count)
    execute(schedule(model.defines), store, count)
    priors = [latent for latent in model.latents if latent.array.name in choices]
    return parts, settings, total([*priors, *model.observations], store, count)


@pytest.mark.parametrize("name", CASES)
def test_the_sum_and_the_draws_match_enumeration(name):
    code, data, choices, units = CASES[name]
    model, rng = build_model(code, data), np.random.default_rng(0)
    summed = sum_out(model)
    assert {array.name for array in summed.arrays} == set(choices)
    assert summed.model.likelihood_terms[-1].iterations == units

    target = CompiledModel(summed.model, guided=False, parts=("likelihood",))
    assert_compiled_right(target)
    point = rng.uniform(-1, 1, (1, target.dimension))
    continuous = target.variables(point.T)
    parts, settings, weights = enumerate_all(model, continuous, choices)
    assert target.evaluate(point)[0][0] == pytest.approx(logsumexp(weights), abs=1e-9)

    count, chances = 20_001, np.exp(weights - logsumexp(weights))
    repeated = {array: np.repeat(values, count, axis=-1) for array, values in continuous.items()}
    blocks = [block for _, block in summed.recover(repeated, count, rng)]
    arrays = [np.concatenate([block[part.variable.array] for block in blocks], axis=-1) for part in parts]
    drawn = np.concatenate([a.reshape(-1, count)[part.offsets] for a, part in zip(arrays, parts, strict=True)])
    for statistic in (lambda x: x, lambda x: x * np.roll(x, 1, axis=0)):
        mean = statistic(settings) @ chances
        sd = np.sqrt(np.square(statistic(settings) - mean[:, None]) @ chances)
        assert (np.abs(statistic(drawn).mean(axis=1) - mean) < 4.5 * sd / np.sqrt(count) + 3 / count).all()


def cost(code, data):
    model = build_model(code, data)
    summed = sum_out(model)
    return CompiledModel(summed.model if summed else model).cost


def test_labels_cost_about_as_much_as_a_mixture():
    data = {"y": np.random.default_rng(0).normal(size=500), "K": 3}
    mixture = cost("y ~ mixture(w, normal(mu[1], 1), normal(mu[2], 1), normal(mu[3], 1))" + MEANS, data)
    assert cost("z[1:500] ~ categorical(w); y ~ normal(mu[z], 1)" + MEANS, data) < 1.25 * mixture


def test_a_change_point_costs_in_proportion_to_the_series():
    code = "for t in 1:T { y[t] ~ poisson(where(t < c, r[1], r[2])) }; c ~ discrete_uniform(2, T)" + RATES
    short, long = (cost(code, {"y": COUNTS * n, "T": 12 * n}) for n in (10, 100))
    assert long < 11 * short


@pytest.mark.parametrize(
    "code",
    [
        "n ~ poisson(20); y ~ normal(n, 1)",
        "z[1:5] ~ bernoulli(0.5); y ~ normal(sum(z), 1)",
        "z[1:5] ~ bernoulli(0.5); m[1:5] ~ normal(z, 1); y ~ normal(m, 1)",
        "z ~ bernoulli(0.5); s[1] = z; for t in 2:5 { s[t] = 0.5 * s[t-1] }; y ~ normal(s, 1)",
    ],
)
def test_what_cannot_be_summed_is_left(code):
    assert sum_out(build_model(code, {"y": Y})) is None
