import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from bayesd import Settings, fit
from bayesd.answers import pointwise
from bayesd.answers.loo import loo, pointwise_loo
from bayesd.errors import InputError
from bayesd.progress import unwatched

Y = np.random.default_rng(0).normal(1, 1, 30)
MEAN = "y ~ normal(m, 1); m ~ normal(0, 3)"


def left_out(y):
    precision = len(y) - 1 + 1 / 9
    return stats.norm.logpdf(y, (y.sum() - y) / precision, np.sqrt(1 + 1 / precision))


@pytest.mark.parametrize(
    "code",
    [
        MEAN,
        "log_likelihood += log_density(y, normal(m, 1)); m ~ normal(0, 3)",
        "y[1:10] ~ normal(m, 1); for i in 11:30 { e = m * 2; y[i] ~ normal(e / 2, 1) }\nm ~ normal(0, 3)",
    ],
)
def test_it_matches_the_closed_form(code):
    posterior = fit(code, {"y": Y})
    found, parts = pointwise_loo(posterior, unwatched)
    densities = stats.norm.logpdf(Y[:, None], posterior.draws(["m"]).values.ravel())
    errors = densities.std(axis=1) / np.sqrt(400)  # A reliable fit has that many effective draws.
    assert (np.abs(parts - left_out(Y)) < 4 * errors).all()
    assert found.reliable
    assert found.pareto_k < 0.7
    assert found.se == pytest.approx(np.sqrt(30) * parts.std(ddof=1))
    fitted = np.log(np.exp(densities).mean(axis=1)).sum()
    assert found.p_loo == pytest.approx(fitted - parts.sum())
    assert found.waic == pytest.approx(-2 * (fitted - densities.var(axis=1, ddof=1).sum()))


def test_an_event_is_one_observation_and_a_missing_value_is_none():
    code = "x ~ multi_normal([m, m], identity(2)); y ~ normal(m, 1); m ~ normal(0, 3)"
    assert loo(fit(code, {"x": Y.reshape(15, 2), "y": [0.5, None, 1]})).observations == 17


def test_an_observation_that_decides_the_fit_is_named():
    x = np.r_[np.full(29, 0.001), 50]
    found = loo(fit("y ~ normal(b * x, 1); b ~ normal(0, 10)", {"y": Y, "x": x}, Settings(draws=4000)))
    assert not found.reliable
    assert [row.observation for row in found.influential] == ["y[30]"]


def test_tied_weights_need_no_tail():
    y = np.arange(12) % 2
    found = loo(fit("y ~ bernoulli(p); p ~ discrete([0.4, 0.6], [0.5, 0.5])", {"y": y}))
    assert found.reliable
    assert found.elpd_loo == pytest.approx(12 * np.log(0.48), abs=4 * 12 * 0.2 / np.sqrt(4000))


def test_an_observations_own_label_is_summed_out():
    y = np.r_[Y[:15] - 7, Y[15:] + 5]
    code = "z[1:30] ~ categorical(w); y ~ normal(m[z], 1); m = [-6, 6]; w ~ dirichlet([1, 1])"
    found = loo(fit(code, {"y": y}))
    exact = logsumexp(stats.norm.logpdf(y, [[-6], [6]]), axis=0).sum() + 30 * np.log(15 / 31)
    assert found.reliable
    assert found.elpd_loo == pytest.approx(exact, abs=4 * np.sqrt(30 / 400) / 5)


def test_an_index_may_differ_from_draw_to_draw():
    code = "y ~ normal(m[k], 1); k ~ categorical([0.5, 0.5]); m[1] ~ normal(1, 0.1); m[2] ~ normal(0.9, 0.1)"
    posterior = fit(code, {"y": Y})
    m, k = posterior.draws(["m"]).values.reshape(2, -1), posterior.draws(["k"]).values.ravel()
    densities = stats.norm.logpdf(Y[:, None], np.where(k == 1, *m))
    assert loo(posterior).p_waic == pytest.approx(densities.var(axis=1, ddof=1).sum())


def test_a_recurrence_too_large_to_hold_gives_the_same_figures(monkeypatch):
    code = "s[1] = m; for t in 2:30 { s[t] = 0.8 * s[t - 1] + 0.2 * y[t - 1] }\ny ~ normal(s, 1); m ~ normal(0, 3)"
    posterior = fit(code, {"y": Y}, Settings(draws=100))
    whole = pointwise_loo(posterior, unwatched)[1]
    monkeypatch.setattr(pointwise, "HELD_VALUES", 400 * 7)
    monkeypatch.setattr(pointwise, "VALUES_AT_ONCE", 30 * 150)
    assert_allclose(pointwise_loo(posterior, unwatched)[1], whole)


@pytest.mark.parametrize(
    ("code", "settings", "words"),
    [
        ("log_likelihood += -sum((y - m)^2); m ~ normal(0, 3)", {}, "separate observations"),
        ("y ~ multi_normal(rep(m, 30), identity(30)); m ~ normal(0, 3)", {}, "separate observations"),
        (MEAN, {"prior_only": True}, "prior_only"),
        (MEAN, {"draws": 5}, "at least 100 draws"),
    ],
)
def test_refusals(code, settings, words):
    with pytest.raises(InputError, match=words):
        loo(fit(code, {"y": Y}, Settings(**settings)))
