"""With sufficient summaries, ABC must approach the exact posterior."""

import numpy as np
import pydantic
import pytest
from scipy import stats

from bayesd.answers.mode import mode
from bayesd.errors import InputError
from bayesd.settings import Settings
from tests.methods.running import fit_by, quadrature
from tests.oracle import assert_moments

Y = np.random.default_rng(0).normal(3, 2, 12)
NORMAL = "y ~ normal(mu, 2); mu ~ normal(0, 1)"


def abc(code, data, **options):
    return fit_by("abc", code, data, abc=options)


def test_a_count_is_matched_exactly():
    posterior = abc("r ~ binomial(20, p); p ~ beta(2, 5)", {"r": 13})
    assert posterior.recipe["engine"]["tolerances"] == {"r": 0}
    assert_moments(posterior, "p", stats.beta.mean(15, 12), stats.beta.std(15, 12))
    with pytest.raises(InputError, match="ABC"):
        mode(posterior)


@pytest.mark.parametrize(
    ("code", "data"),
    [
        (NORMAL, {"y": Y}),
        ("y = mu + 2 * z; z[1:length(y)] ~ normal(0, 1); mu ~ normal(0, 1)", {"y": Y}),
        ("y = log(x); " + NORMAL, {"x": np.exp(Y)}),
    ],
)
def test_normal_mean_however_it_is_simulated(code, data):
    posterior = abc(code, data, summaries={"m": "mean(y)"})
    assert posterior.report.diagnostics.reliable
    assert (posterior.report.parameters, posterior.report.observed) == (["mu"], ["y"])
    assert_moments(posterior, "mu", 0.75 * Y.mean(), 0.5)


def test_mean_and_sd_under_wide_priors():
    code = "y ~ normal(mu, s); mu ~ normal(0, 100); s ~ uniform(0, 50)"
    posterior = abc(code, {"y": Y}, summaries={"m": "mean(y)", "s": "log(sd(y))"}, max_simulations=1_500_000)
    squares = 12 * Y.var()
    assert_moments(posterior, "s", *quadrature(lambda s: -11 * np.log(s) - squares / (2 * s * s), 0, 50)[:2])


def test_a_recurrence_runs_on_simulated_values_from_the_observed_start():
    code = "for t in 2:5 { y[t] ~ normal(y[t-1] + drift, 1) }; drift ~ normal(0, 1)"
    posterior = abc(code, {"y": [10, 30, -5, 2, 14]}, summaries={"last": "y[5]"})
    assert_moments(posterior, "drift", 4 / 5, 5**-0.5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"summaries": {"m": "mean(y)", "s": "sd(y) + 9 * (y[1] == 3.2514604)"}}, "same side"),
        ({"summaries": {"m": "mean(y)"}, "max_simulations": 20_000}, "max_simulations"),
        ({"summaries": {"m": "mean(y)"}, "max_simulations": 100_000, "tolerance": 1e-9}, "tolerance"),
    ],
)
def test_says_when_it_is_not_to_be_trusted(options, words):
    posterior = abc(NORMAL, {"y": np.r_[3.2514604, Y]}, **options)
    assert words in " ".join(posterior.report.diagnostics.problems)
    assert posterior.recipe["engine"]["simulations"] <= options.get("max_simulations", np.inf)


@pytest.mark.parametrize(
    ("code", "options", "words"),
    [
        (NORMAL, {}, "needs summaries"),
        (NORMAL, {"summaries": {"m": "mean(yy)"}}, "summary `m`.*`yy`"),
        (NORMAL, {"summaries": {"m": "mean(y); mu = 1"}}, "summary `m`"),
        (NORMAL, {"summaries": {"m": "mean(y) - mu"}}, "not observed"),
        (NORMAL, {"summaries": {"m": "2"}}, "none of what is simulated"),
        (NORMAL, {"summaries": {"m": "y[13]"}}, "summary `m`"),
        (NORMAL, {"summaries": {"m": "log(-max(y))"}}, "no finite value"),
        (NORMAL, {"summaries": {"m": "mean(y)"}, "parameters": ["nu"]}, "not a continuous parameter"),
        ("y ~ normal(mu, 2); mu ~ flat()", {"summaries": {"m": "mean(y)"}}, "improper"),
        (NORMAL + "; log_likelihood += mu", {"summaries": {"m": "mean(y)"}}, "cannot be simulated"),
    ],
)
def test_faults(code, options, words):
    with pytest.raises(InputError, match=words):
        abc(code, {"y": Y}, **options)


def test_abc_settings_need_the_method():
    with pytest.raises(pydantic.ValidationError, match="method: abc"):
        Settings(abc={"summaries": {"m": "mean(y)"}})
