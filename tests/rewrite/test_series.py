"""State-space models, however written: the same posterior, and a Kalman filter's likelihood where one applies."""

import numpy as np
import pytest
from scipy import stats

import bayesd
from bayesd.ir.evaluate import Frame
from bayesd.programs.fitting import compile_target
from bayesd.settings import Settings
from tests.oracle import assert_compiled_right, assert_evidence, assert_moments
from tests.rewrite.test_effects import density_as_written

T, RNG = 20, np.random.default_rng(5)
Y = np.cumsum(RNG.normal(size=T))
DATA = {
    "T": T,
    "y": Y,
    "gappy": [None if t in (0, 7, 8) else y for t, y in enumerate(Y)],
    "x": RNG.normal(size=T),
    "Y": RNG.normal(size=(T, 2)),
    "count": RNG.poisson(3, T) * (np.arange(T) != 4),
    "exposure": 1.0 * (np.arange(T) != 4),
    "many": RNG.normal(size=6 * T),
    "day": 1 + np.arange(6 * T) % T,
}
TREND = """l[1] ~ normal(m, 2); b[1] ~ normal(0, 1)
    for t in 2:T { l[t] ~ normal(l[t-1] + b[t-1], exp(v)); b[t] ~ normal(tanh(m) * b[t-1], 0.3) }"""
WALK = "e[1:T] ~ normal(m, exp(v)); l = cumsum(e)"
GAUSSIAN = {
    "trend": f"y ~ normal(l + m * x, exp(m)); {TREND}",
    "gaps": f"gappy ~ normal(l, 1); {TREND}",
    "sum": f"y ~ normal(2 - l / 3, 1); {WALK}",
    "sum of sums": """y ~ normal(m + cumsum(b + z), 1); b = exp(v) * cumsum(w)
        z[1:T] ~ normal(0, 1); w[1:T] ~ normal(0, 1)""",
    "non-centred": """y ~ normal(l, 1); l[1] ~ normal(0, 2); z[1:T] ~ normal(0, 1)
        for t in 2:T { l[t] = tanh(m) * l[t-1] + v * z[t] }""",
    "moving average": """y ~ normal(l, 1); l[1] = z[1]; z[1:T] ~ normal(0, exp(v))
        for t in 2:T { l[t] = l[t-1] + z[t] + m * z[t-1] }""",
    "seasons": f"""y ~ normal(l + g, 1); {TREND}; g[1:6] ~ normal(0, 2)
        for t in 7:T {{ g[t] ~ normal(-sum(g[t-6:t-1]), exp(m)) }}""",
    "two lags": "y ~ normal(l, 1); l[1:2] ~ normal(m, 1); l[3:T] ~ normal(2 * l[2:T-1] - l[1:T-2], exp(v))",
    "fixed start": """y ~ normal(l, 1)
        for t in 1:T { if t == 1 { l[t] = m } else if t > 99 { l[t] = l[t-1] }
                       else { l[t] ~ normal(l[t-1], exp(v)) } }""",
    "other start": "y ~ normal(l, 1); l[1] ~ cauchy(m, 1); for t in 2:T { l[t] ~ normal(l[t-1], exp(v)) }",
    "guarded": """y ~ normal(l, 1)
        for t in 1:T { l[t] ~ normal(where(t > 1, l[t-1], m) + where(t > 2, v * l[t-2], 0), 1) }""",
    "vectors": """for t in 1:T { y[t] ~ normal(s[t, 1] + x[t] * s[t, 2], 1) }; s[1] ~ multi_normal([m, 0], identity(2))
        for t in 2:T { s[t] ~ multi_normal([[0.5, v], [0, 0.9]] @ s[t-1], [[exp(m) + 1, 0.7], [0.7, 1]]) }""",
    "panel": "for g in 1:2 { Y[:, g] ~ normal(m + cumsum(e[:, g]), 1) }; e[1:T, 1:2] ~ normal(0, exp(v))",
    "positive": f"grown = exp(y); grown ~ lognormal(l, 1); {WALK}",
    "many rows": f"many ~ normal(l[day], 3); {WALK}",
    "added term": f"log_likelihood += -(y - l)^2 / 20; {WALK}",
}
OTHERS = {
    "counts": f"count ~ poisson(exp(l / 5 + log(exposure))); {WALK}",
    "heavy tails": "y ~ student_t(4, x + cumsum(e), 1); e[1:T] ~ student_t(3, m, exp(v))",
    "volatility": f"y ~ normal(l, exp(h / 4)); {WALK}; h = cumsum(u); u[1:T] ~ normal(0, 0.5)",
    "restless level": "y ~ normal(cumsum(e), 1); e ~ normal(m, exp(v + cumsum(u) / 4)); u[1:T] ~ normal(0, 1)",
    "product": f"y ~ normal(l * cumsum(u), 1); {WALK}; u[1:T] ~ normal(0, 0.5)",
    "feedback": f"y ~ normal(l + u, 1); {WALK}; u ~ normal(sin(l), 1)",
    "noise by level": "y ~ normal(l, 1); l[1] = m; for t in 2:T { l[t] ~ normal(l[t-1], exp(v + sin(l[t-1]))) }",
    "tails by level": "y ~ normal(l, 1); for t in 1:T { l[t] ~ student_t(exp(where(t > 1, l[t-1], 0)), m, 1) }",
    "too wide": "y ~ normal(l, 1); for t in 1:T { l[t] ~ normal(m + sum(l[s] for s in 1:t-1) / T, exp(v)) }",
}


def tuned(code):
    target = compile_target(f"m ~ normal(0, 1); v ~ normal(0, 1); {code}", DATA)
    rng = np.random.default_rng(3)
    before = rng.uniform(-1, 1, (8, target.dimension))
    variables = target.variables(before.T)
    after = target.retune(before, rng)
    for array, values in target.variables(after.T).items():
        np.testing.assert_allclose(values, variables[array], atol=1e-8)
    return target, after


@pytest.mark.parametrize("name", GAUSSIAN | OTHERS)
def test_the_density_is_the_written_one_and_gaussian_states_are_standard(name):
    target, points = tuned((GAUSSIAN | OTHERS)[name])
    assert_compiled_right(target, points)
    point, step = points[0][:, None], 1e-6 * np.eye(target.dimension)
    above, below = target.variables(point + step), target.variables(point - step)
    jacobian = []
    for latent in target.model.sampled:
        offsets = Frame().instances(latent.written_loops, latent.when).offsets(latent.target)
        jacobian += list((above[latent.array] - below[latent.array]).reshape(-1, target.dimension)[offsets] / 2e-6)
    written = density_as_written(target.model, target.variables(point))
    density, gradient = target.evaluate(points)
    assert density[0] == pytest.approx(written + np.linalg.slogdet(jacobian)[1], abs=1e-5)
    if name in GAUSSIAN:
        states = target.coordinates.guided
        assert states.sum() >= T - 1
        np.testing.assert_allclose(gradient[:, states], -points[:, states], atol=1e-5)


def test_a_fit_agrees_with_quadrature_over_the_joint_normal():
    code = """gappy ~ normal(l, 0.5); l = cumsum(b + s * z); b = 0.1 * cumsum(w)
        z[1:T] ~ normal(0, 1); w[1:T] ~ normal(0, 1); s ~ half_normal(1)"""
    posterior = bayesd.fit(code, DATA, Settings(seed=1))
    sums, seen = np.tril(np.ones((T, T))), np.array([y is not None for y in DATA["gappy"]])
    scales = (np.arange(400) + 0.5) / 100
    heights, means, variances = np.empty((3, scales.size))
    for k, s in enumerate(scales):
        prior = sums @ (0.01 * sums @ sums.T + s**2 * np.eye(T)) @ sums.T
        marginal = prior[seen][:, seen] + 0.25 * np.eye(seen.sum())
        heights[k] = stats.multivariate_normal.pdf(Y[seen], cov=marginal) * stats.halfnorm.pdf(s) / 100
        gain = np.linalg.solve(marginal, prior[seen, 7])
        means[k], variances[k] = gain @ Y[seen], prior[7, 7] - gain @ prior[seen, 7]
    weights = heights / heights.sum()
    assert_moments(posterior, "s", weights @ scales, np.sqrt(weights @ scales**2 - (weights @ scales) ** 2))
    level = weights @ means
    assert_moments(posterior, "gappy[8]", level, np.sqrt(weights @ (variances + means**2) - level**2 + 0.25))
    assert_evidence(posterior, np.log(heights.sum()))
