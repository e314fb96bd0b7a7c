"""Guided coordinates: the same posterior under any guide, and standard normals where the likelihood is Gaussian."""

import numpy as np
import pytest

from bayesd.ir.execute import execute, pointwise
from bayesd.ir.schedule import schedule
from bayesd.language.model import observation_scores, scores
from bayesd.programs.fitting import compile_target
from tests.oracle import assert_compiled_right

RNG = np.random.default_rng(2)
DATA = {"y": RNG.normal(size=24), "x": RNG.normal(size=24), "g": 1 + np.arange(24) % 4, "X": RNG.normal(size=(24, 5))}
GAUSSIAN = {
    "groups": "y ~ normal(e[g], 0.7); e[1:4] ~ normal(m, exp(v))",
    "basis": "y ~ normal(X @ e, 0.7); e[1:5] ~ normal(m, exp(v))",
    "chain": "y ~ normal(e, 0.7); e[1] ~ normal(m, 2); for t in 2:24 { e[t] ~ normal(m + tanh(m) * e[t-1], exp(v)) }",
    "slices": "y ~ normal(e, 0.7); e[1] ~ normal(0, 2); e[2:24] ~ normal(next, exp(v)); next = m + e[1:23] / 2",
    "slopes": """for i in 1:24 { y[i] ~ normal(e[g[i], 1] + e[g[i], 2] * x[i], 0.7) }
        e[1:4, 1:2] ~ multi_normal([m, 0], [[exp(v) + 1, 0.5], [0.5, 1]])""",
    "process": """y ~ normal(e, 0.7); e ~ multi_normal(rep(m, 24), C + 0.01 * identity(24))
        C = [[exp(v - (x[i] - x[j])^2) for j in 1:24] for i in 1:24]""",
}
OTHERS = {
    "positive": "y ~ normal(x * e[g], 1); e[1:4] ~ lognormal(m, exp(v))",
    "heavy tails": "y ~ cauchy(e[g], 1); e[1:4] ~ student_t(4, m, exp(v))",
    "nested": "y ~ normal(e, 1); e[1:24] ~ normal(f[g], exp(v)); f[1:4] ~ normal(m, exp(m))",
    "two lags": "y ~ normal(e, 1); e[1:2] ~ normal(m, 1); for t in 3:24 { e[t] ~ normal(e[t-1] - e[t-2] / 2, exp(v)) }",
    "fixed start": "y ~ normal(e, 1); e[1] = m; for t in 2:24 { e[t] ~ normal(e[t-1], exp(v)) }",
    "vector chain": """for t in 1:6 { y[t] ~ normal(sum(e[t]), 1) }; e[1] ~ multi_normal([m, m], identity(2))
        for t in 2:6 { e[t] ~ multi_normal(e[t-1] / 2, exp(v) * identity(2)) }""",
}


def tuned(code):
    target = compile_target(f"m ~ normal(0, 1); v ~ normal(0, 1); {code}", DATA)
    assert target.tunable
    rng = np.random.default_rng(3)
    before = rng.uniform(-1, 1, (8, target.dimension))
    variables = target.variables(before.T)
    after = target.retune(before, rng)
    for array, values in target.variables(after.T).items():
        np.testing.assert_allclose(values, variables[array], atol=1e-9)
    return target, after


def density_as_written(model, variables):
    store = dict(variables)
    execute(schedule(model.defines), store, 1)
    terms = [score for observation in model.observations for score in observation_scores(observation)]
    terms += [score for latent in model.sampled for score in scores(latent, latent.source.log_density(latent.value))]
    return sum(pointwise(term, store, 1).sum() for term in terms + model.likelihood_terms)


@pytest.mark.parametrize("code", (GAUSSIAN | OTHERS).values(), ids=GAUSSIAN | OTHERS)
def test_the_density_is_the_written_one_times_the_jacobian(code):
    target, points = tuned(code)
    assert_compiled_right(target, points)
    point, step = points[0][:, None], 1e-6 * np.eye(target.dimension)
    above, below = (
        np.concatenate([values.reshape(-1, target.dimension) for values in target.variables(point + shift).values()])
        for shift in (step, -step)
    )
    jacobian = (
        (above - below)[len(above) - target.dimension :] if "e[1] = m" not in code else np.delete(above - below, 2, 0)
    )
    written = density_as_written(target.model, target.variables(point))
    assert target.evaluate(point.T)[0][0] == pytest.approx(written + np.linalg.slogdet(jacobian / 2e-6)[1], abs=1e-6)


@pytest.mark.parametrize("code", GAUSSIAN.values(), ids=GAUSSIAN)
def test_gaussian_effects_are_integrated_out(code):
    target, _ = tuned(code.replace("0.7", "3"))
    points = np.random.default_rng(4).normal(size=(6, target.dimension))
    effects = target.coordinates.guided
    np.testing.assert_allclose(target.evaluate(points)[1][:, effects], -points[:, effects], atol=1e-6)
