"""At fixed parameters, the likelihood, paths and forecasts are those of the plain recursions."""

import numpy as np
import pytest
from scipy import stats

from bayesd.schemas.questions import PredictionRequest, QueryRequest
from tests.systems.dcc_oracle import MARGINS, NAMES, as_priors, filtered, fit, means, rescaled, returns

DATA = returns(rows=263)  # More than one block of the kernel, and no multiple of 4.
PLAIN = MARGINS | {"a": 0.05, "b": 0.9}
RICH = PLAIN | {"phi": [0.3, -0.2, 0.0], "gamma": [0.05, -0.04, 0.0], "nu": 6.0}
RICH_MODEL = {"mean": "ar1", "variance": "gjr", "distribution": "student_t"}
DIAGONAL = MARGINS | {"A": [0.2, 0.22, 0.18], "B": [0.93, 0.92, 0.94], "G": [0.1, 0.0, 0.15]}
MODELS = [
    ({}, PLAIN),
    ({"mean": "zero", "correlation": "constant"}, {k: v for k, v in MARGINS.items() if k != "mu"}),
    (RICH_MODEL | {"correlation": "adcc"}, RICH | {"g": 0.04}),
    ({"correlation": "adcc", "centre_nbar": True}, PLAIN | {"g": 0.04}),
    ({"correlation": "adcc", "dynamics": "diagonal"}, DIAGONAL),
]


def predict(posterior, **request):
    return posterior.predict(PredictionRequest(**request))


@pytest.mark.parametrize(("model", "values"), MODELS)
def test_likelihood_paths_and_new_rows(model, values):
    posterior, new = fit(DATA, priors=as_priors(values), **model), returns(rows=5, seed=2)
    known, details = filtered(DATA, values, centre=model.get("centre_nbar")), posterior.report.details
    assert posterior.report.diagnostics.reliable
    assert details["log_likelihood"] == pytest.approx(known.log_likelihood(), abs=1e-8)
    assert posterior.marginal_likelihood().log_marginal_likelihood == details["log_likelihood"]
    np.testing.assert_allclose([details["Qbar"], details["Nbar"]], [known.Qbar, known.Nbar])
    whole = filtered({k: np.r_[DATA[k], new[k]] for k in DATA}, values, 263, model.get("centre_nbar"))
    for name in ("volatility", "residual", "correlation", "covariance"):
        np.testing.assert_allclose(means(posterior.summary([name])), getattr(known, name)[:263].ravel(), atol=1e-12)
        rows = predict(posterior, data=new, vars=[name]).summary
        assert rows[0].name.startswith(f"{name}[264,x")
        np.testing.assert_allclose(means(rows), getattr(whole, name)[263:268].ravel(), atol=1e-12)
    np.testing.assert_allclose(
        means(predict(posterior, data=new, horizon=1, kind="mean").summary, 6, 3), whole.mean[263:], atol=1e-12
    )
    late, early = posterior.summary(["correlation[250,x,z, é]", "correlation[2,y2,x]"])
    assert (late.mean, early.mean) == pytest.approx((known.correlation[249, 0, 2], known.correlation[1, 1, 0]))
    assert late.sd == 0


@pytest.mark.parametrize(("model", "values"), MODELS)
def test_the_gradient_is_the_slope(model, values):
    posterior = fit(DATA, priors=as_priors(values), **model)
    likelihood, point = posterior.system.stages().likelihood, posterior.stored["points"][:, 0, 0]
    slopes = [(likelihood(point + step) - likelihood(point - step)) / 2e-6 for step in 1e-6 * np.eye(len(point))]
    likelihood(point)
    np.testing.assert_allclose(likelihood.gradient, slopes, rtol=1e-5, atol=1e-5)


def test_each_margin_has_its_own_likelihood():
    posterior = fit(DATA, margin_distribution="student_t", priors=as_priors(PLAIN | {"margin_nu": [4.0, 7.0, 30.0]}))
    known, nu = filtered(DATA, PLAIN), np.array([4.0, 7.0, 30.0])
    densities = stats.t.logpdf(known.residual, nu, scale=np.sqrt(1 - 2 / nu)) - np.log(known.volatility[:-1])
    assert posterior.report.details["margin_log_likelihood"] == pytest.approx(
        dict(zip(NAMES, densities.sum(axis=0), strict=True))
    )


def test_approximate_forecasts_have_their_closed_forms():
    posterior, known = fit(DATA, priors=as_priors(RICH), **RICH_MODEL), filtered(DATA, RICH)
    mu, phi, omega, alpha, gamma, beta = (np.array(RICH[k]) for k in ("mu", "phi", "omega", "alpha", "gamma", "beta"))
    persistence, p = alpha + gamma / 2 + beta, 0.95**11
    limit = omega / (1 - persistence)
    sd = np.sqrt(limit + persistence**11 * (known.volatility[-1] ** 2 - limit))
    by_method = {
        "r": (1 - p) * rescaled(known.Qbar) + p * known.correlation[-1],
        "q": rescaled((1 - p) * known.Qbar + p * known.Q),
    }
    for method, correlation in by_method.items():
        rows = predict(posterior, horizon=12, method=method, vars=["covariance"]).summary
        np.testing.assert_allclose(means(rows, 12, 3, 3)[-1], correlation * np.outer(sd, sd))
    expected = mu + phi ** np.arange(3)[:, None] * (known.mean[-1] - mu)
    np.testing.assert_allclose(
        means(predict(posterior, horizon=3, kind="mean", method="simulate", paths=4).summary, 3, 3), expected
    )


def test_simulated_returns_have_the_law_of_the_model():
    posterior, known = fit(DATA, priors=as_priors(RICH), **RICH_MODEL), filtered(DATA, RICH)
    draws = np.array(list(predict(posterior, horizon=1, paths=20_000, draws=True).draws.values()))[:, 0].T
    gaps = draws - known.mean[-1]
    distances = np.einsum("ki,ij,kj->k", gaps, np.linalg.inv(known.covariance[-1] * 4 / 6), gaps)
    assert len(distances) == 20_000
    assert stats.kstest(distances / 3, stats.f(3, 6).cdf).pvalue > 1e-4


def test_simulated_paths_follow_the_recursions():
    values = RICH | {"g": 0.04}
    posterior = fit(DATA, priors=as_priors(values), correlation="adcc", **RICH_MODEL)
    answer = predict(posterior, horizon=6, paths=4, vars=["covariance", "y"], draws=True)
    assert "simulated" in answer.notes[0]
    covariances, future = np.split(np.array(list(answer.draws.values()))[:, 0, 2], [54])
    whole = filtered({k: np.r_[DATA[k], x] for k, x in zip(DATA, future.reshape(6, 3).T, strict=True)}, values, 263)
    np.testing.assert_allclose(covariances, whole.covariance[263:-1].ravel())


def test_queries_read_forecasts():
    posterior, known = fit(DATA, priors=as_priors(PLAIN)), filtered(DATA, PLAIN)
    hedge = 'covariance[264, "x", "y2"] / covariance[264, "y2", "y2"]'
    (row,) = posterior.query(QueryRequest(expressions={"hedge": hedge}, horizon=1)).summary
    assert row.mean == pytest.approx(known.covariance[-1, 0, 1] / known.covariance[-1, 1, 1])


def test_each_draw_of_a_posterior_has_its_own_path():
    posterior = fit(
        DATA, {"draws": 20, "warmup": 20}, priors=as_priors(PLAIN) | {"a": "flat()", "mu[x]": "normal(0, 1)"}
    )
    a, mu, fitted = posterior.draws(["a", "mu[x]", "correlation[200,x,y2]"]).values[:, 2, 7]
    known = filtered(DATA, PLAIN | {"a": a, "mu": [mu, -0.02, 0.1]})
    assert fitted == pytest.approx(known.correlation[199, 0, 1])
    answer = predict(posterior, horizon=1, paths=240, vars=["y", "volatility[264,x]"], draws=True)
    assert answer.draws["volatility[264,x]"][2][21:24] == pytest.approx([known.volatility[-1, 0]] * 3)
    for kind, vars, title in (("volatility", None, "z, é"), ("correlation", ["y2"], "y2 and x")):
        assert title in posterior.plot(kind, vars).decode()
