"""What follows from the draws, against powers of the companion matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesd.errors import InputError
from bayesd.schemas.questions import PredictionRequest, QueryRequest
from tests.systems.svar_oracle import Oracle, columns, drawn, fit, simulate

N, LAGS, HORIZON = 3, 3, 7
Y = simulate([[1, 0, 0], [0.6, 1, 0], [-0.4, 0.6, 1]], 40)
FIELDS = {
    "A": [[1, "normal(0, 0.1)", 0], ["normal(0, 1)", 1, 0], ["normal(0, 1)", "normal(0, 1)", -2]],
    "lags": LAGS,
    "shocks": ["<u>", "v, $w$", "z"],
    "horizon": HORIZON,
}


@pytest.fixture(scope="module")
def posterior():
    return fit(Y, {"draws": 300}, **FIELDS)


@pytest.fixture(scope="module")
def parts(posterior):
    A, B, D = drawn(posterior, "A", N, N), drawn(posterior, "B", N, N * LAGS + 1), drawn(posterior, "D", N)
    Phi = np.linalg.solve(A, B)
    companion = np.tile(np.eye(N * LAGS, k=-N), (len(A), 1, 1))
    companion[:, :N] = Phi[..., :-1]
    responses = [np.linalg.matrix_power(companion, h)[:, :N, :N] @ np.linalg.inv(A) for h in range(len(Y))]
    return A, B, D, Phi, np.stack(responses, axis=1)


def assert_draws(posterior, name, expected):
    assert_allclose(drawn(posterior, name, *expected.shape[1:]), expected, rtol=1e-8, atol=1e-9)


def predicted(posterior, **request):
    answer = posterior.predict(PredictionRequest(draws=True, **request))
    return list(answer.draws), np.array(list(answer.draws.values())).reshape(-1, N, posterior.values[0].size).transpose(
        2, 0, 1
    )


def next_row(Phi, past):
    """`past` is (draws, rows, series), in the data's units."""
    regressors = np.column_stack(
        [(past[:, : -LAGS - 1 : -1] - Y.mean(axis=0)).reshape(len(past), -1), np.ones(len(past))]
    )
    return (Phi @ regressors[..., None])[..., 0] + Y.mean(axis=0)


def test_responses_and_variance_shares(posterior, parts):
    A, _, D, Phi, responses = parts
    responses = responses[:, : HORIZON + 1]
    for name, expected in {"det_A": np.linalg.det(A), "H": np.linalg.inv(A), "Phi": Phi}.items():
        assert_draws(posterior, name, expected)
    in_sds = fit(Y, {"draws": 300}, **FIELDS, shock_size="sd")
    for prefix, own in (("", responses), ("cumulative_", responses.cumsum(axis=1))):
        variances = (np.square(own) * D[:, None, None]).cumsum(axis=1)
        assert_draws(posterior, f"{prefix}irf", own)
        assert_draws(in_sds, f"{prefix}irf", own * np.sqrt(D[:, None, None]))
        for each in (posterior, in_sds):
            assert_draws(each, f"{prefix}variance_share", variances / variances.sum(axis=-1, keepdims=True))


def test_history_and_the_baseline_add_up_to_the_data(posterior, parts):
    (A, B, *_, responses), oracle = parts, Oracle(Y, LAGS)
    shocks = oracle.Y @ A.mT - oracle.X @ B.mT
    history = np.stack([(responses[:, t::-1] * shocks[:, : t + 1, None]).sum(axis=1) for t in range(oracle.T)], axis=1)
    assert_draws(posterior, "shock", shocks)
    assert_draws(posterior, "history", history)
    assert_draws(posterior, "baseline", Y[LAGS:] - history.sum(axis=-1))
    for t in (30, 4, 40, 40):  # Elements may be asked for in any order.
        assert_draws(posterior, f"history[{t},c,v, $w$]", history[:, t - LAGS - 1, 2, 1])
    total = 'sum(history[20, "b", :]) + baseline[20, "b"] - b[20]'
    (row,) = posterior.query(QueryRequest(expressions={"gap": total})).summary
    assert max(abs(row.lower), abs(row.upper)) < 1e-10


def test_forecasts_continue_the_table(posterior, parts):
    A, _, D, Phi, _ = parts
    names, means = predicted(posterior, horizon=5, kind="mean")
    assert (names[0], names[-1]) == ("y[41,a]", "y[45,c]")
    past = np.tile(Y, (len(A), 1, 1))
    for step in range(5):
        assert_allclose(means[:, step], next_row(Phi, np.hstack([past, means[:, :step]])), rtol=1e-9)
    paths = predicted(posterior, horizon=5)[1]
    misses = np.stack([paths[:, h] - next_row(Phi, np.hstack([past, paths[:, :h]])) for h in range(5)], axis=1)
    white = (misses @ A.mT / np.sqrt(D[:, None])).reshape(len(A), -1)
    assert np.abs(white.T @ white / len(A) - np.eye(5 * N)).max() < 4.5 * np.sqrt(2 / len(A))


def test_fitted_and_new_rows_get_one_step_forecasts(posterior, parts):
    Phi, new = parts[3], Y[:2] + 1
    table = np.tile(np.vstack([Y, new]), (len(Phi), 1, 1))
    for request, first, last in (({}, LAGS, 39), ({"data": columns(new), "horizon": 1}, 40, 42)):
        names, means = predicted(posterior, kind="mean", **request)
        assert (names[0], names[-1]) == (f"y[{first + 1},a]", f"y[{last + 1},c]")
        assert_allclose(means, np.stack([next_row(Phi, table[:, :t]) for t in range(first, last + 1)], 1), rtol=1e-9)
    with pytest.raises(InputError, match="`c`"):
        predicted(posterior, data={"a": [1], "b": [2]})


def test_nulls_at_the_ends_are_dropped_and_rows_keep_their_numbers(posterior):
    padded = {name: [None, 1 if name == "a" else None, *values, None] for name, values in columns(Y).items()}
    shifted = fit(padded, {"draws": 300}, **FIELDS)
    assert "Dropped 3" in shifted.report.notes[0]
    assert_draws(shifted, "history[12,a,z]", drawn(posterior, "history[10,a,z]"))
    assert predicted(shifted, horizon=1)[0][0] == "y[43,a]"


@pytest.mark.parametrize("kind", ["irf", "cumulative_irf", "variance_share", "cumulative_variance_share", "history"])
def test_a_plot_has_the_panels_that_were_chosen(posterior, kind):
    picture = posterior.plot(kind, ["b", "<u>", "v, $w$"]).decode()
    assert picture.count("→") == 2
    assert "&lt;u&gt; → b" in picture
    assert "v, $w$ → b" in picture


def test_plots_draw_the_fit_and_the_prior(posterior, parts):
    panel = posterior.own_plots["irf"](posterior, None).axes[N + 2]
    assert_allclose(panel.lines[0].get_ydata(), np.median(parts[4][:, : HORIZON + 1, 1, 2], axis=0), atol=1e-12)
    x, density = posterior.own_plots["prior"](posterior, ["A[2,1]"]).axes[0].lines[0].get_data()
    assert_allclose(density, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi))
    with pytest.raises(InputError, match="neither"):
        posterior.plot("irf", ["d"])
