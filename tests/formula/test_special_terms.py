"""Smooths, Gaussian processes, monotonic effects and residual series, against direct constructions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, linalg, signal, stats

from bayesd.answers.pointwise import Pointwise, in_loops_of
from bayesd.errors import InputError
from bayesd.formula import splines
from tests.formula.pinned import log_likelihood, lowered, means, pin, priors, rows

rng = np.random.default_rng(1)
x, z = np.sort(rng.uniform(0, 10, 60)), rng.uniform(0, 1, 60)
DATA = {"x": x, "z": z, "y": np.sin(x) + rng.normal(size=60), "f": ["a", "b"] * 30}


def at_random(source):
    shapes = {name: source.data[f"Z{name}"].shape[1] for name in source.shown if name.startswith("s_")}
    values = {row.parameter: 1.0 for row in source.priors}
    return pin(source, values | {name: rng.normal(size=size) for name, size in shapes.items()})


@pytest.mark.parametrize("make", [splines.thin_plate, splines.cubic])
def test_a_full_basis_with_a_ridge_penalty_is_the_smoothing_spline(make):
    knots, y = np.arange(12.0) + 0.5 * z[:12], DATA["y"][:12]
    spline = make(knots[:, None], 12)
    basis, fine = spline.basis(knots[:, None]), np.linspace(knots[0], knots[-1], 2001)
    curve = spline.basis(fine[:, None])
    roughness = np.square(np.diff(curve[:, -1], 2)).sum() / (fine[1] - fine[0]) ** 3
    weights = np.linalg.solve(basis.T @ basis + 0.7 * roughness * np.diag([0, 0] + [1] * 10), basis.T @ y)
    assert_allclose(curve @ weights, interpolate.make_smoothing_spline(knots, y, lam=0.7)(fine), atol=1e-4)


@pytest.mark.parametrize(
    ("term", "free", "blocks"),
    [
        ("s(x)", ["sx_1"], {"sx_1": 8}),
        ("s(x, bs = 'cr', k = 6)", ["sx_1"], {"sx_1": 4}),
        ("s(x, bs = 'cc')", [], {"sx_1": 8}),
        ("s(x, z)", ["sxz_1", "sxz_2"], {"sxz_1": 27}),
        ("s(x, by = f)", ["sx:fa_1", "sx:fb_1"], {"sxfa_1": 8, "sxfb_1": 8}),
        ("s(x, by = z)", ["sx:z_1", "sx:z_2"], {"sxz_1": 8}),
        ("t2(x, z)", ["t2xz_1", "t2xz_2", "t2xz_3"], {"t2xz_1": 9, "t2xz_2": 6, "t2xz_3": 6}),
    ],
)
def test_smooths_have_the_sizes_of_brms_and_keep_their_basis_for_new_rows(term, free, blocks):
    source = lowered(f"y ~ {term}", DATA)
    assert [name[3:] for name in source.shown if name.startswith("bs_")] == free
    assert {name[3:]: value.shape[1] for name, value in source.data.items() if name.startswith("Zs_")} == blocks
    posterior = at_random(source)
    fitted = means(posterior)
    assert_allclose(means(posterior, {name: DATA[name][5:8] for name in "xzf"}), fitted[5:8])
    if "by" not in term:
        assert_allclose(fitted.mean(), 1)


def test_a_cyclic_smooth_joins_its_ends():
    ends = means(at_random(lowered("y ~ s(x, bs = 'cc')", DATA)), {"x": [x[0], x[-1]]})
    assert_allclose(*ends)


def kernel(a, b):
    return 4 * np.exp(-np.square(np.subtract.outer(a, b) / 9) / (2 * 0.1**2))


def test_an_exact_process_is_drawn_given_its_fitted_values():
    points, f = np.arange(10.0), np.sin(np.arange(10))
    source = lowered("y ~ 0 + gp(x)", {"x": [*points[::-1], 3], "y": z[:11]})
    shape, scale = map(float, priors(source)["lscale_gpx"].removeprefix("inv_gamma(")[:-1].split(","))
    assert_allclose(stats.invgamma(shape, scale=scale).cdf([1 / 9, 1]), [0.01, 0.99], rtol=1e-4)
    posterior = pin(source, {"sdgp_gpx": 2, "lscale_gpx": 0.1, "sigma": 1, "f_gpx": f}, draws=500)
    old, new = rows(posterior, {"x": [3, 9.8]})
    weights = np.linalg.solve(kernel(points, points), kernel(points, 9.8))
    sd = np.sqrt(4 - weights @ kernel(points, 9.8))
    assert_allclose([old.mean, old.sd], [f[3], 0], atol=1e-12)
    assert abs(new.mean - weights @ f) < 4 * sd / 1000**0.5
    assert abs(new.sd / sd - 1) < 4 / 2000**0.5


def test_an_approximate_process_has_the_covariance_of_the_exact_one():
    points = np.linspace(0, 9, 7)
    source = lowered("y ~ gp(x, k = 60, c = 1.5)", {"x": points, "y": z[:7]})
    values = {"Intercept": 0, "sdgp_gpx": 2, "lscale_gpx": 0.1, "sigma": 1, "w_gpx": np.zeros(60)}
    posterior = pin(source, values)
    (weights,) = (latent for latent in posterior.model.latents if latent.array.name == "w_gpx")
    sd = Pointwise(posterior.model, [in_loops_of(weights, weights.source.arguments["sd"])])
    scaled = source.data["sines_gpx"] * next(sd.blocks(posterior.random_variables(), 1))[:, 0]
    assert_allclose(scaled @ scaled.T, kernel(points, points), atol=1e-6)


def test_monotonic_effects():
    data = {"y": z[:8], "x": x[:8], "dose": [2, 3, 5, 4] * 2, "size": ["S", "L", "M", "M"] * 2}
    source = lowered(
        "y ~ 0 + mo(dose) + mo(size):x", data, levels={"size": list("SML")}, priors={"simo": "dirichlet(2)"}
    )
    values = {"bsp_modose": 2, "simo_modose1": [0.5, 0.2, 0.3], "bsp_mosize:x": -1, "simo_mosize:x1": [0.9, 0.1]}
    expected = 2 * 3 * np.array([0, 0.5, 1, 0.7] * 2) - 2 * np.array([0, 1, 0.9, 0.9] * 2) * x[:8]
    assert_allclose(means(pin(source, values | {"sigma": 1})), expected)


SERIES = {"t": [2, 1, 0, 4, 3] * 2, "g": np.repeat(["a", "b"], 5), "y": z[:10]}
ERRORS = (z[:10] - 0.2).reshape(2, 5)[:, np.argsort(SERIES["t"][:5])]


@pytest.mark.parametrize(
    ("term", "ar", "ma"),
    [("ar(t, g, p = 2)", [0.5, -0.2], []), ("ma(t, g)", [], [0.3]), ("arma(t, gr = g)", [0.5], [0.3])],
)
def test_residual_series(term, ar, ma):
    values = {name: value for name, value in {"Intercept": 0.2, "sigma": 2, "ar": ar, "ma": ma}.items() if value}
    shocks = signal.lfilter([1, *np.negative(ar)], [1, *ma], ERRORS)
    assert_allclose(
        log_likelihood(pin(lowered(f"y ~ {term}", SERIES), values)), stats.norm(0, 2).logpdf(shocks.ravel())
    )


@pytest.mark.parametrize(("term", "ar", "ma"), [("ar", 0.5, 0), ("ma", 0, 0.3), ("arma", 0.5, 0.3)])
def test_stationary_residual_series(term, ar, ma):
    values = {name: value for name, value in {"Intercept": 0.2, "sigma": 2, "ar": ar, "ma": ma}.items() if value}
    response = signal.lfilter([1, ma], [1, -ar], np.eye(200)[0])
    covariance = linalg.toeplitz([4 * response[k:] @ response[: 200 - k] for k in range(5)])
    found = log_likelihood(pin(lowered(f"y ~ {term}(t, g, cov = TRUE)", SERIES), values))
    assert_allclose(found.sum(), stats.multivariate_normal(cov=covariance).logpdf(ERRORS).sum())


def test_later_rows_continue_their_series():
    posterior = pin(lowered("y ~ ar(t, g)", SERIES), {"Intercept": 0.2, "sigma": 1e-9, "ar": 0.5})
    later = {"t": [6, 5, 5, 5], "g": ["b", "b", "a", "c"]}
    expected = 0.2 + np.array([ERRORS[1, -1] / 4, ERRORS[1, -1] / 2, ERRORS[0, -1] / 2, 0])
    assert_allclose(means(posterior, later), expected, atol=1e-7)
    assert_allclose(means(posterior, later | {"y": [None, 1.2, None, None]})[0], 0.7)
    assert_allclose(means(posterior, later, options={"autocorrelation": False}), 0.2)


@pytest.mark.parametrize("written", ["2024-03-{:02}", "2024-{:02}", "2024-03-01T{:02}:30:00+01:00"])
def test_dates_continue_a_series_as_numbers_do(written):
    dated = SERIES | {"t": [written.format(t + 1) for t in SERIES["t"]]}
    posterior = pin(lowered("y ~ ar(t, g)", dated), {"Intercept": 0.2, "sigma": 1e-9, "ar": 0.5})
    assert_allclose(means(posterior, {"t": [written.format(6)], "g": ["b"]}), 0.2 + ERRORS[1, -1] / 2, atol=1e-7)


@pytest.mark.parametrize("write", [float, "2024-03-{:02}".format])
def test_a_forecast_runs_through_the_steps_that_it_skips(write):
    source = lowered("y ~ ar(t, g)", SERIES | {"t": [write(2 * t + 1) for t in SERIES["t"]]})
    posterior = pin(source, {"Intercept": 0.2, "sigma": 1, "ar": 0.9}, draws=1000)
    found = rows(posterior, {"t": [write(t) for t in (27, 15, 13)], "g": ["a", "a", "b"]}, kind="observation")
    ahead = np.array([9, 3, 2])
    sds = np.sqrt((1 - 0.81**ahead) / 0.19)
    assert_allclose([row.sd for row in found], sds, rtol=4 / 4000**0.5)
    errors = [row.mean for row in found] - (0.2 + ERRORS[[0, 0, 1], -1] * 0.9**ahead)
    assert (abs(errors) < 4 * sds / 2000**0.5).all()
    assert not source.notes


def test_gaps_in_the_fitted_times_are_counted():
    assert "`t` has 1 gap." in lowered("y ~ ar(t)", {"t": [1, 2, 3, 4], "y": [1, None, 3, 2]}).notes[1]


@pytest.mark.parametrize("times", [["31/01/2024", "01/02/2024"], ["9", "10"], ["Jan", "Feb"], ["Q4 2023", "Q1 2024"]])
def test_text_that_does_not_sort_by_time_is_refused(times):
    with pytest.raises(InputError, match="order need not be that of time"):
        lowered("y ~ ar(t)", {"t": times, "y": [0.1, 0.5]})
    assert "ar[1]" in lowered("y ~ ar(t)", {"t": times, "y": [0.1, 0.5]}, levels={"t": times}).code
    assert "ar[1]" in lowered("y ~ ar(t)", {"t": ["2023Q4", "2024Q1"], "y": [0.1, 0.5]}).code
