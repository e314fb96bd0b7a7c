"""What new data mean: new rows, unseen groups, kept reductions and forecasts."""

import numpy as np
import pytest
from pytest import approx

from bayesd.errors import InputError

X, Y = [1.0, 2, 3, 6, 8], [0.5, 1, -1, 2, 3]
LINE = "; a ~ normal(0, 1); b ~ normal(0, 1)"


def listed(means):
    return list(means.values())


@pytest.mark.parametrize("new", [[10.0, 20], [5.0, 4, 3, 2, 1], [*X, 9, 10], list(range(9))])
@pytest.mark.parametrize(
    "code",
    [
        "y ~ normal(a + b * x, 1)",
        "mu = a + b * x; y ~ normal(mu, 1); residual = y - mu",
        "for i in 1:N { y[i] ~ normal(a + b * x[i], 1) }",
        "n = length(y); for i in 1:n { m = a + b * x[i]; y[i] ~ normal(m, 1) }",
        "for i in 1:length(x) { y[i] ~ normal(a + b * x[i], 1) }",
        "y ~ censored(normal(a + b * x, 1), right=flag)",
    ],
)
def test_new_rows(fixed, code, new):
    fit = fixed(code + LINE, {"x": X, "y": Y, "N": 5, "flag": [0, 0, 1, 0, 1]}, 16, a=1, b=2)
    assert fit.means({"x": new, "N": len(new)}) == approx({f"y[{i + 1}]": 1 + 2 * x for i, x in enumerate(new)})


def test_replicates_and_rows_as_objects(fixed, near):
    fit = fixed("y ~ normal(a + b * x, 3)" + LINE, {"x": X, "y": Y}, a=1, b=2)
    for row, x in zip(fit.predict().values(), X, strict=True):
        near(row, 1 + 2 * x, 3)
    assert fit.means([{"x": 7, "id": "first"}]) == {"y[1]": 15}
    assert "`id`" in fit.answer.notes[0]


def test_one_value_stands_for_a_column(fixed):
    fit = fixed("y ~ normal(a * w + b * x, 1)" + LINE, {"x": X, "y": Y, "w": Y}, 16, a=1, b=2)
    assert listed(fit.means({"w": 0})) == [2 * x for x in X]
    assert listed(fit.means({"w": 1, "x": [1, 2]})) == [3, 5]
    assert fit.means({"w": 1, "x": 3}) == {"y[1]": 7}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("z = (x - mean(x)) / sd(x); y ~ normal(b * z, 1)", (10 - 4) / np.std(X, ddof=1)),
        ("N = length(x); m = sum(x) / N; for i in 1:N { y[i] ~ normal(b * (x[i] - m), 1) }", 6),
        ("for i in 1:length(x) { y[i] ~ normal(b * x[i] / max(x), 1) }", 10 / 8),
        ("y ~ normal(mean(y) + b * x, sd(y))", np.mean(Y) + 10),
        ("for i in 1:length(x) { y[i] ~ normal(b * sum(x[1:i]), 1) }", 10),
    ],
)
def test_reductions_keep_their_fitted_values(fixed, code, expected):
    fit = fixed(code + "; b ~ normal(mean(y), 10 * sd(y) / sd(x))", {"x": X, "y": Y}, 16, b=1)
    assert fit.means({"x": [10]}) == approx({"y[1]": expected})


def test_column_means_are_kept_and_row_sums_are_not(fixed):
    code = """
    for k in 1:2 { Z[:, k] = X[:, k] - mean(X[:, k]) }
    for i in 1:rows(X) { y[i] ~ normal(dot(Z[i], b) + 100 * sum(X[i]), 1) }
    b ~ multi_normal([0, 0], inverse(transpose(X) @ X))
    """
    fit = fixed(code, {"X": [[1, 2], [3, 8]], "y": [0, 0]}, 16, b=[1, 10])
    assert listed(fit.means({"X": [[0, 0], [2, 5]]})) == approx([-52, 700])
    assert listed(fit.means({"X": [[2, 5]]})) == approx([700])


@pytest.mark.parametrize(("old", "new"), [(["b", "d", "b"], ["d", "a", "a", "c"]), ([20, 5, 20], [5, 1, 1, 7])])
def test_unseen_groups(fixed, near, old, new):
    code = "y ~ normal(a[g] - mean(a), 1); a[levels(g)] ~ normal(mu, 2); mu ~ normal(0, 1)"
    fit = fixed(code, {"g": old, "y": [0, 0, 0]}, a=[-3, 3] if old[0] == "b" else [3, -3], mu=10)
    rows = fit.predict(data={"g": new}, kind="mean", draws=True)
    assert (rows["y[1]"].mean, rows["y[1]"].sd) == (3, 0)
    near(rows["y[2]"], 10, 2)
    assert fit.answer.draws["y[2]"] == fit.answer.draws["y[3]"] != fit.answer.draws["y[4]"]
    near(fit.predict(data={"g": new})["y[4]"], 10, np.sqrt(5))


def test_numbered_groups_grow_and_do_not_shrink(fixed, near):
    fit = fixed("J = max(g); y ~ normal(a[g], 1); a[1:J] ~ normal(7, 2)", {"g": [1, 2, 3], "y": X[:3]}, a=[1, 2, 3])
    assert list(fit.predict(data={"g": [2]}, vars=["a"])) == ["a[1]", "a[2]", "a[3]"]
    near(fit.predict(data={"g": [5]}, kind="mean")["y[1]"], 7, 2)


AR_FORMS = [
    "for t in 2:T { y[t] ~ normal(b * y[t-1], 1) }",
    "y[2:T] ~ normal(b * y[1:T-1], 1)",
    "m[2:T] = b * y[1:T-1]; y[2:T] ~ normal(m[2:T], 1)",
]


@pytest.mark.parametrize("code", AR_FORMS)
def test_forecasts(fixed, near, code):
    fit = fixed(code + "; b ~ normal(0, 1)", {"y": Y, "T": 5}, b=0.8)
    rows = fit.predict(data={"T": 7})
    near(rows["y[5]"], 0.8 * Y[3], 1)
    near(rows["y[6]"], 2.4, 1)
    near(rows["y[7]"], 1.92, np.sqrt(1.64))
    near(fit.query({"T": 7}, total="y[6] + y[7]")["total"], 4.32, np.sqrt(1.8**2 + 1))
    near(fit.predict(data={"T": 7, "y": [*Y, 10]})["y[7]"], 8, 1)
    near(fit.predict(data={"T": 3, "y": [10, None, None]})["y[3]"], 6.4, np.sqrt(1.64))


@pytest.mark.parametrize("length", [6, 300])
def test_garch_forecast(fixed, near, length):
    code = """
    s2[1] = 1
    for t in 2:T { s2[t] = 0.2 + 0.1 * (y[t-1] - mu)^2 + beta * s2[t-1] }
    y ~ normal(mu, var=s2)
    mu ~ normal(0, 1); beta ~ uniform(0, 1)
    """
    y, s2 = 3 * np.sin(np.arange(length)), 1
    for value in y:
        s2 = 0.2 + 0.1 * (value - 0.5) ** 2 + 0.7 * s2
    fit = fixed(code, {"y": y, "T": length}, mu=0.5, beta=0.7)
    first, second = (f"[{length + h}]" for h in (1, 2))
    rows = fit.predict(data={"T": length + 2}, vars=["y" + first, "y" + second, "s2"], draws=True)
    assert rows["s2" + first].mean == approx(s2)
    near(rows["y" + second], 0.5, np.sqrt(0.2 + 0.8 * s2))
    draws = {name: np.array(values) for name, values in fit.answer.draws.items()}
    assert draws["s2" + second] == approx(0.2 + 0.1 * (draws["y" + first] - 0.5) ** 2 + 0.7 * s2)


def test_latent_states_continue(fixed, near):
    code = "h[1] ~ normal(0, 1); for t in 2:T { h[t] ~ normal(h[t-1], 2) }; y ~ normal(h, 1)"
    rows = fixed(code, {"y": Y, "T": 5}, h=X).predict(data={"T": 7})
    near(rows["y[5]"], 8, 1)
    near(rows["y[7]"], 8, 3)


def test_a_parameter_with_a_fixed_element(fixed):
    fit = fixed("a[1] = 4; a[2] ~ normal(0, 1); y ~ normal(a[g], 1)", {"g": [1, 2], "y": [0, 0]}, 16, a=[0, 7])
    assert fit.means() == {"y[1]": 4, "y[2]": 7}
    assert fit.means({"g": [2, 1, 1]}) == {"y[1]": 7, "y[2]": 4, "y[3]": 4}


def test_a_missing_value_keeps_its_draws(fixed):
    fit = fixed(AR_FORMS[0] + "; b ~ normal(0, 1)", {"y": [1, 2, None], "T": 3}, 16, b=0.5, y=[0, 0, 10])
    assert fit.means({"T": 4}) == {"y[2]": 0.5, "y[3]": 1, "y[4]": 5}


def test_an_observed_function_of_the_data(fixed):
    code = "z = log(y); for t in 2:T { z[t] ~ normal(b * z[t-1], 1) }; b ~ normal(0, 1)"
    fit = fixed(code, {"y": X, "T": 5}, 16, b=0.5)
    assert fit.means({"T": 6})["z[6]"] == approx(0.5 * np.log(8))
    assert fit.means({"T": 3, "y": [1, 9, None]})["z[3]"] == approx(np.log(3))


def test_other_rows_do_not_inherit_a_mediator(fixed, near):
    code = "for i in 1:N { m[i] ~ normal(a * x[i], 1); y[i] ~ normal(b * m[i], 1) }" + LINE
    fit = fixed(code, {"x": X, "m": Y, "y": Y, "N": 5}, a=2, b=3)
    near(fit.predict(data={"x": [10], "N": 1})["y[1]"], 60, np.sqrt(10))
    near(fit.predict(data={"x": Y})["y[1]"], 1.5, 1)
    assert "`m` keeps its fitted data" in fit.answer.notes[0]
    near(fit.predict(data={"x": Y, "m": None})["y[1]"], 3, np.sqrt(10))


def test_a_smaller_number_of_trials(fixed, near):
    fit = fixed("k ~ binomial(n, p); p ~ beta(1, 1)", {"k": 55, "n": 91}, p=0.5)
    near(fit.predict(data={"n": 16})["k"], 8, 2)
    assert fit.means({"n": [2, 4]}) == {"k[1]": 1, "k[2]": 2}


def test_a_prediction_in_the_program_follows_its_data(fixed):
    code = "y ~ normal(a + b * x, 1); later ~ normal(a + b * w, 1)" + LINE
    fit = fixed(code, {"x": X, "y": Y, "w": 1}, 16, a=1, b=2, later=99)
    assert fit.predict(vars=["later"])["later"].mean == 99
    assert fit.means({"w": 5})["later"] == 11


@pytest.mark.parametrize("observed", [False, True])
def test_a_gaussian_process_is_conditioned_on_its_fitted_values(fixed, near, observed):
    code = """
    N = length(x); K = [[s * exp(-abs(x[i] - x[j])) for j in 1:N] for i in 1:N]
    f ~ multi_normal(rep(0, N), K); y ~ normal(f[1], 1); s ~ gamma(2, 1)
    """
    fit = fixed(code, {"x": X, "y": 0} | ({"f": Y} if observed else {}), f=Y, s=4)
    rows = fit.predict(data={"x": [*X, 8.5]}, vars=["f"])
    near(rows["f[6]"], 3 * np.exp(-0.5), 2 * np.sqrt(1 - np.exp(-1)))
    assert rows["f[5]"].mean == 3


def test_the_prior_predictive_ignores_the_observations(fixed, near):
    fit = fixed(AR_FORMS[0] + "; b ~ normal(0, sd(y))", {"y": Y, "T": 5}, prior_only=True, b=1)
    near(fit.predict()["y[5]"], 0.5, 2)


def test_vectors_are_replicated_whole(fixed):
    fit = fixed("Y ~ multinomial(p); p ~ dirichlet([1, 1])", {"Y": [[1, 3], [5, 5]]}, 16, p=[0.25, 0.75])
    assert fit.means() == {"Y[1,1]": 1, "Y[1,2]": 3, "Y[2,1]": 2.5, "Y[2,2]": 7.5}
    fit.predict(draws=True)
    assert (np.add(fit.answer.draws["Y[2,1]"], fit.answer.draws["Y[2,2]"]) == 10).all()


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"data": {"dose_": [1]}}, "Did you mean `dose`"),
        ({"data": {"b": 1}}, "defined by the model"),
        ({"data": {"dose": ["high"]}}, "held numbers"),
        ({"data": {"dose": []}}, "empty"),
        ({"data": {"dose": [1, None], "g": ["u", "u"]}}, r"`dose\[2\]` is null"),
        ({"data": {"dose": [1, 2, 3]}}, "shapes do not match"),
        ({"data": {"dose": [1], "g": ["w"]}}, "improper prior"),
        ({"data": {"y": [1, 2, 3]}}, "more values"),
        ({"vars": ["y[3]"]}, "not an element"),
        ({"vars": ["g"]}, "is text"),
        ({"vars": ["doze"]}, "Did you mean"),
        ({"horizon": 2}, "larger `T`"),
        ({"options": {"groups": False}}, "no option"),
        ({"thin": 100}, "too few"),
    ],
)
def test_faults(fixed, request_, words):
    code = "y ~ normal(a[g] + b * dose, 1); a[levels(g)] ~ flat(); b ~ normal(0, 1)"
    fit = fixed(code, {"y": [1, 2], "dose": [1, 2], "g": ["u", "v"]}, 16, a=[0, 0], b=1)
    with pytest.raises(InputError, match=words) as caught:
        fit.predict(**request_)
    assert caught.value.field
