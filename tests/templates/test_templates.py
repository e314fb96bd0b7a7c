"""Each template against an answer known independently, and against awkward columns and options."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import bayesd
from bayesd.errors import InputError
from bayesd.ir.execute import execute, pointwise
from bayesd.ir.schedule import schedule
from bayesd.language.build import build_model
from bayesd.language.model import observation_scores
from bayesd.prediction import predict
from bayesd.schemas.questions import PredictionRequest
from bayesd.templates import catalogue, lower
from tests.oracle import assert_moments
from tests.prediction.conftest import Fixed

SHORT = [0.5, -1.0, 2.0, 0.3, -0.7, 1.1]
# Student's (1908) extra hours of sleep under two drugs.
FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]


def fit(name, data, **options):
    return bayesd.fit(lower(name, options, data), {}, bayesd.Settings(seed=1))


def log_likelihood(source, **values):
    model = build_model(source.code, source.data)
    store = {model.variables[name].array: np.array(value, float)[..., None] for name, value in values.items()}
    execute(schedule(model.defines), store, 1)
    return sum(pointwise(score, store, 1).sum() for o in model.observations for score in observation_scores(o))


TRUTHS = {
    "proportion": ("p", 0.6),
    "ab_test": ("difference", 0.03),
    "normal_mean": ("mu", 0.6),
    "t_test": ("delta", 0.6),
    "two_sample_t_test": ("difference", 0.8),
    "two_level_normal": ("tau", 2),
    "meta_analysis": ("mu", 0.4),
    "linear_regression": ("beta[w]", -1),
    "change_point": ("theta", 6),
    "koyck": ("lambda", 0.7),
    "threshold_arch": ("phi[1]", 0.4),
    "threshold_arch_in_mean": ("gamma[1]", 0.3),
    "garch": ("alpha", 0.25),
    "var_ssvs": ("effect[prices,wages,1]", 0.6),
}


@pytest.mark.parametrize("template", catalogue(), ids=lambda template: template.name)
def test_an_example_recovers_what_it_was_simulated_from(template):
    posterior, (name, truth) = fit(template.name, template.example["data"]), TRUTHS[template.name]
    (row,) = posterior.summary([name])
    assert posterior.report.diagnostics.reliable
    assert abs(row.mean - truth) < 3.5 * row.sd
    rows = predict(posterior, PredictionRequest(horizon=2 if template.forecasts else None, thin=10)).summary
    assert rows and all(row.sd > 0 for row in rows)


def test_the_catalogue_is_light_and_documented():
    code = "import sys, bayesd.templates as t; t.catalogue(); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    page = (Path(__file__).parents[2] / "docs" / "templates.md").read_text()
    for template in catalogue():
        json.dumps(template.model_dump(), allow_nan=False)
        assert all(f"`{name}`" in page for name in (template.name, *template.options))


@pytest.mark.parametrize("gamma", [None, [0.3, -0.2]])
def test_threshold_arch_likelihood(gamma):
    phi, theta, e, s2, expected = {1: 0.4, 3: -0.2}, {1: [0.1, 0.5], 2: [0.3, 0.2]}, [], [], 0
    for t, y in enumerate(SHORT):
        mean = 0.1 + sum(phi[a] * SHORT[t - a] for a in phi if t >= a)
        mean += gamma[e[-1] <= 0] * s2[-1] if gamma and t else 0
        s2.append(0.5 + sum(theta[b][e[t - b] <= 0] * e[t - b] ** 2 for b in theta if t >= b))
        e.append(y - mean)
        expected += stats.norm.logpdf(y, mean, np.sqrt(s2[t])) * (t >= 3)
    name = "threshold_arch_in_mean" if gamma else "threshold_arch"
    source = lower(name, {"lags": [3, 1], "variance_lags": [2, 1]}, {"y": SHORT})
    values = {"alpha": 0.1, "phi": [0.4, -0.2], "omega": 0.5, "theta": list(theta.values())}
    assert log_likelihood(source, **values, **({"gamma": gamma} if gamma else {})) == approx(expected)


@pytest.mark.parametrize("selection", ["gated", "classic"])
def test_var_forecast(selection):
    rng, series = np.random.default_rng(0), {"b": SHORT, "a": SHORT[::-1]}
    gamma, phi = rng.integers(2, size=(2, 2, 2)), rng.normal(size=(2, 2, 2))
    source = lower("var_ssvs", {"lags": [4, 1], "selection": selection}, series)
    fixed = Fixed(source, draws=16, alpha=[1, 2], sigma=[1, 1], Gamma=gamma, Phi=phi)
    effect, y = phi * (gamma if selection == "gated" else 1), np.column_stack([series["a"], series["b"]])
    a, b = [1, 2] + y[-1] @ effect[..., 0] + y[-4] @ effect[..., 1]
    assert fixed.means(horizon=1) == approx({"y[7,a]": a, "y[7,b]": b})
    later = fixed.means({"a": [0], "b": [0]}, horizon=1)
    assert [later["y[8,a]"], later["y[8,b]"]] == approx([1, 2] + y[-3] @ effect[..., 1])


def test_koyck_forecast():
    source = lower("koyck", {"response": "sales", "predictor": "ads"}, {"sales": [1, 2, 4], "ads": [1, 0, 1]})
    fixed = Fixed(source, draws=16, alpha=0, beta=1, phi=0, sigma=1, **{"lambda": 0.5})
    assert fixed.means(horizon=2) == {"sales[4]": 0.625, "sales[5]": 0.3125}
    assert fixed.means({"ads": [1, 2]}, horizon=2) == {"sales[4]": 1.625, "sales[5]": 2.8125}
    assert fixed.means(horizon=1, vars=["z"]) == {"z[4]": 0.625}
    with pytest.raises(InputError, match="3 next values"):
        fixed.means({"ads": [1, 2]}, horizon=3)


def test_a_forecast_reads_the_draws_of_a_missing_value():
    source = lower("koyck", {}, {"y": [1, 2, None], "x": [0, 0, 0]})
    fixed = Fixed(source, draws=16, alpha=0, beta=1, phi=0.5, sigma=1, y=[0, 0, 6], **{"lambda": 0.5})
    assert fixed.means(horizon=1) == {"y[4]": 3}


def test_a_forecast_from_the_prior_ignores_the_observations():
    source = lower("koyck", {}, {"y": [1, 500, 900], "x": [0, 0, 0]})
    fixed = Fixed(source, prior_only=True, alpha=0, beta=1, phi=1, sigma=1, **{"lambda": 0.5})
    assert fixed.means(horizon=1) == approx({"y[4]": 1}, abs=4.5 * np.sqrt(2 / 4000))
    with pytest.raises(InputError, match="which are `y`, `x`"):
        fixed.means({"price": [1]})


def test_garch_forecast_keeps_its_start():
    fixed, s2 = (
        Fixed(lower("garch", {}, {"y": SHORT}), draws=16, mu=0, omega=1, alpha=0.1, beta=0.8),
        np.var(SHORT, ddof=1),
    )
    for y in SHORT:
        s2 = 1 + 0.1 * y**2 + 0.8 * s2
    assert fixed.means(horizon=1, vars=["volatility"]) == approx({"volatility[7]": np.sqrt(s2)})


@pytest.mark.parametrize(("alternative", "limits"), [("two_sided", (-5, 8)), ("greater", (0, 8)), ("less", (-5, 0))])
@pytest.mark.parametrize("paired", [True, False])
def test_bayes_factors(alternative, limits, paired):
    options = {"alternative": alternative, "scale": 0.6}
    if paired:
        source = lower("t_test", options | {"minus": "x"}, {"y": SECOND, "x": FIRST})
        test, n = stats.ttest_rel(SECOND, FIRST), 10
    else:
        source = lower("two_sample_t_test", options, {"y": FIRST + SECOND, "group": [1] * 10 + [2] * 10})
        test, n = stats.ttest_ind(SECOND, FIRST), 5

    def joint(delta):
        return stats.nct.pdf(test.statistic, test.df, delta * np.sqrt(n)) * stats.cauchy.pdf(delta, 0, 0.6)

    expected = integrate.quad(joint, *limits)[0] / stats.t.pdf(test.statistic, test.df)
    assert source.details["bayes_factor"] == approx(expected * (1 if alternative == "two_sided" else 2), rel=1e-6)


def test_the_bayes_factor_is_the_ratio_of_marginal_likelihoods():
    data = {"y": FIRST + SECOND, "group": ["a"] * 10 + ["b"] * 10}
    effect = fit("two_sample_t_test", data, alternative="greater")
    one, null = effect.marginal_likelihood(), fit("two_sample_t_test", data, priors={"delta": 0}).marginal_likelihood()
    gap = one.log_marginal_likelihood - null.log_marginal_likelihood - effect.summary(["log_bayes_factor"])[0].mean
    assert abs(gap) < 4 * np.hypot(one.error, null.error)


def test_a_normal_mean_is_students():
    posterior = fit("normal_mean", {"y": [*SECOND, None]})
    exact = stats.t(9, np.mean(SECOND), stats.sem(SECOND))
    assert np.mean(posterior.draws(["mu"]).values) == approx(exact.mean(), abs=4 * exact.std() / 20)
    assert "Dropped 1 of 11 rows" in posterior.report.notes[0]


def test_an_ab_test_on_single_trials():
    data = {"won": [1, 0, 1, 1, 0, 0], "arm": np.array(["new", "new", "new", "old", "old", "old"], object)}
    posterior = fit("ab_test", data, response="won", group="arm", control="old", priors={"p[old]": "beta(2, 3)"})
    assert_moments(posterior, "difference", 3 / 5 - 3 / 8, np.hypot(stats.beta.std(3, 2), stats.beta.std(3, 5)))


@pytest.mark.parametrize("response", ["my sales", "alpha", "X", "for", "a`\nb ~ flat()", "log_prior", "y[1]", "é\\1"])
def test_names_stay_data(response):
    odd = 'x"]; `\n#, y'
    data = {response: [1, 2, 4], odd: [0, 1, 2], "sigma": [1, 1, 0], "note": ["a", "b", "c"]}
    source = lower("linear_regression", {"response": response, "priors": {f"beta[{odd}]": 3}}, data)
    fixed = Fixed(source, draws=16, alpha=1, beta=[10, 0], sigma=1)
    assert fixed.means({odd: [5], "sigma": 1}) == {f"{response}[1]": 26}
    element = "y[3]" if response in ("alpha", "X") else f"{response}[3]"
    assert fixed.means({"sigma": 0}, vars=[element]) == {f"{response}[3]": 7}


def test_priors_by_element():
    priors = {
        "Gamma": "bernoulli(0.1)",
        "Gamma[a,b,2]": 1,
        "Phi[b, b, 1]": "normal(5, 0.001) # ; x ~",
        "sigma[b]": "normal(0, 1)",
    }
    source = lower("var_ssvs", {"lags": [1, 2], "priors": priors}, {"a": SHORT, "b": SHORT})
    posterior = bayesd.fit(source, {}, bayesd.Settings(prior_only=True, seed=1))
    assert posterior.summary(["Gamma[a,b,2]"])[0].mean == 1
    for name, mean, sd in [
        ("Gamma[b,a,2]", 0.1, 0.3),
        ("Phi[b,b,1]", 5, 0.001),
        ("Phi[a,b,2]", 0, np.sqrt(10)),
        ("sigma[b]", stats.halfnorm.mean(), stats.halfnorm.std()),
    ]:
        values = posterior.draws([name]).values
        assert abs(values.mean() - mean) < 4.5 * sd / np.sqrt(values.size)
        assert values.std() == approx(sd, rel=0.12)


@pytest.mark.parametrize(
    ("name", "options", "changes", "words", "field"),
    [
        ("kojck", {}, {}, "Did you mean `koyck`", "model.name"),
        ("koyck", {"predicter": "x"}, {}, "Did you mean `predictor`", "model.options.predicter"),
        ("koyck", {"response": "sales"}, {}, "no column `sales`", "model.options.response"),
        ("koyck", {"predictor": "y"}, {}, "two parts", "model.options.predictor"),
        ("koyck", {}, {"x": [1, 2]}, "has 2 rows", "data.x"),
        ("koyck", {}, {"x": ["a"] * 6}, "is text", "data.x"),
        ("koyck", {}, {"x": [1, None, 1, 1, 1, 1]}, "Row 2 of `x` is null", "data.x"),
        ("threshold_arch", {"lags": [0]}, {}, "greater than or equal to 1", "model.options.lags"),
        ("threshold_arch", {"lags": [1, 1]}, {}, "only once", "model.options.lags"),
        ("threshold_arch", {"lags": [6]}, {}, "too few", "data.y"),
        ("change_point", {"bounds": [2, 1]}, {}, "lower below upper", "model.options.bounds"),
        ("t_test", {}, {"y": [1] * 6}, "two different values", "data.y"),
        ("two_sample_t_test", {"group": "x"}, {}, "exactly two labels", "data.x"),
        ("two_sample_t_test", {}, {"y": [1, 1, 2, 2], "group": [1, 1, 2, 2]}, "must vary", "data.y"),
        ("ab_test", {"control": "C"}, {"y": [1, 0], "group": ["A", "B"]}, "`C`", "model.options.control"),
        ("proportion", {}, {"y": 5}, "`trials`", "model.options.trials"),
    ],
)
def test_faults(name, options, changes, words, field):
    with pytest.raises(InputError, match=words) as caught:
        lower(name, options, {"y": SHORT, "x": FIRST[:6]} | changes)
    assert caught.value.field == field


@pytest.mark.parametrize(
    ("key", "prior", "words"),
    [
        ("sigam", "exponential(1)", "Did you mean `sigma`"),
        ("beta[z]", 0, r"first is `beta\[x\]`"),
        ("sigma", -1, "between 0 and inf"),
        ("sigma", "uniform(-2, -1)", "outside"),
        ("alpha", "normal(0, 1); log_prior += 1", "log_prior"),
        ("alpha", "normal(0, -1)", "must be"),
        ("alpha", "normal(mean(y), 1)", "`y` is not another"),
        ("alpha", "normal", "needs its brackets"),
        ("beta", "normal([0, 1], 1)", "single numbers"),
    ],
)
def test_faults_in_priors(key, prior, words):
    with pytest.raises(InputError, match=words) as caught:
        lower("linear_regression", {"priors": {key: prior}}, {"y": SHORT, "x": FIRST[:6]})
    assert caught.value.field == f"model.options.priors.{key}"
