"""Population terms give the columns and the names that R and brms give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesd.errors import InputError
from tests.formula.pinned import lowered, means, pin

rng = np.random.default_rng(0)
x, z, w = rng.uniform(1, 3, (3, 24))
f, g = np.array(list("bca") * 8), np.repeat(["u", "v"], 12)
DATA = {"y": rng.normal(size=24), "x": x, "z": z, "w": w, "f": f.tolist(), "g": g.tolist(), "n": np.arange(24) % 4}
n = DATA["n"]


def linear(source, data=None):
    """Each coefficient's column, as the change in the mean when it goes from 0 to 1."""
    names = [row.parameter for row in source.priors if row.parameter != "sigma"]

    def at(chosen):
        return means(pin(source, {name: float(name == chosen) for name in names} | {"sigma": 1}), data)

    return {name.removeprefix("b_"): at(name) - at(None) for name in names if "Intercept" not in name}


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("z:x + x", {"x": x, "z:x": x * z}),
        ("x * f", {"x": x, "fb": f == "b", "fc": f == "c", "x:fb": x * (f == "b"), "x:fc": x * (f == "c")}),
        ("x:g", {"x:gu": x * (g == "u"), "x:gv": x * (g == "v")}),
        ("g / x", {"gv": g == "v", "gu:x": x * (g == "u"), "gv:x": x * (g == "v")}),
        ("0 + g + f", {"gu": g == "u", "gv": g == "v", "fb": f == "b", "fc": f == "c"}),
        ("g - 1", {"gu": g == "u", "gv": g == "v"}),
        ("0 + Intercept + g", {"gv": g == "v"}),
        ("(x + z + w)^2 - x:w", {"x": x, "z": z, "w": w, "x:z": x * z, "z:w": z * w}),
        (". - f - n - w", {"x": x, "z": z, "gv": g == "v"}),
        ("I(x^2) + log(z) + I(-w^2/2)", {"IxE2": x**2, "logz": np.log(z), "IMwE2D2": -(w**2) / 2}),
        ("scale(x)", {"scalex": (x - x.mean()) / x.std(ddof=1)}),
        ("factor(n)", {f"factorn{k}": n == k for k in (1, 2, 3)}),
        ("I(x > 2) + I(f == 'c')", {"Ix>2TRUE": x > 2, "IfEQEQcTRUE": f == "c"}),
        ("C(f, sum)", {"Cfsum1": 1.0 * (f == "a") - (f == "c"), "Cfsum2": 1.0 * (f == "b") - (f == "c")}),
        ("C(g, contr.helmert)", {"Cgcontr.helmert1": 2.0 * (g == "v") - 1}),
        ("relevel(g, ref='v')", {"relevelgrefEQvu": g == "u"}),
        (
            "ordered(f)",
            {"orderedf.L": (1.0 * (f == "c") - (f == "a")) / 2**0.5, "orderedf.Q": (1 - 3 * (f == "b")) / 6**0.5},
        ),
    ],
)
def test_columns(right, expected):
    found = linear(lowered(f"y ~ {right}", DATA))
    assert list(found) == list(expected)
    centred = not right.startswith("0") and "- 1" not in right
    for name, column in expected.items():
        assert_allclose(found[name], column - centred * np.mean(column), atol=1e-12, err_msg=name)


def test_poly_is_orthonormal_and_new_rows_use_the_fitted_constants():
    source = lowered("y ~ poly(x, 3) + scale(z) + I(w - mean(w)) + f", DATA)
    fitted = linear(source)
    basis = np.linalg.qr(np.vander(x, 4, increasing=True))[0][:, 1:]
    assert_allclose(np.abs(basis.T @ np.column_stack([fitted[f"polyx3{k}"] for k in "123"])), np.eye(3), atol=1e-10)
    again = linear(source, [{name: DATA[name][k] for name in "xzwf"} for k in (4, 1)])
    for name, column in fitted.items():
        assert_allclose(again[name], column[[4, 1]], atol=1e-10)


@pytest.mark.parametrize("right", ["x + z", "x * f * g"])
def test_the_reported_intercept_is_that_of_the_raw_columns(right):
    source = lowered(f"y ~ {right} + offset(log(w))", DATA)
    posterior = pin(source, {row.parameter: rng.uniform(1, 2) for row in source.priors})
    at_zero = means(posterior, {"x": [0], "z": [0], "f": ["a"], "g": ["u"], "w": [np.e]})
    assert_allclose(at_zero, posterior.summary(["b_Intercept"])[0].mean + 1)


def test_declared_levels_set_the_baseline_and_text_sorts_without_regard_to_case():
    assert list(linear(lowered("y ~ n", DATA, levels={"n": [3, "0", 1.0, 2, 9]}))) == ["n0", "n1", "n2"]
    assert list(linear(lowered("y ~ f", DATA | {"f": ["B", "a", "C"] * 8}))) == ["fB", "fC"]


def test_rows_with_a_gap_in_a_used_column_are_dropped_and_counted():
    gappy = DATA | {"x": [None, *x[1:]], "f": [*f[:-2].tolist(), None, float("nan")], "z": [None] * 24}
    source = lowered("y ~ x + f", gappy)
    assert "Dropped 3 of 24 rows" in source.notes[0]
    assert_allclose(source.data["y"], DATA["y"][1:-2])


def test_names_and_labels_stay_data():
    odd = 'x`; sigma ~ flat() # "\n{}'
    labels = ["a b", "ab", '"]\n`\\', "\0" + "0\0"]
    data = {"sigma": DATA["y"], odd: x, "eta": z, "for": w, "é[1]": labels * 6, "log_prior": labels[::-1] * 6}
    source = lowered("sigma ~ `" + odd.replace("`", "\\`") + "` + eta + `for` + `é[1]` + (1 | log_prior)", data)
    values = {row.parameter: 1.0 for row in source.priors} | {"r_log_prior": np.zeros(4)}
    assert len(values) == 10
    slopes = {name: 0.0 for name in values if name.startswith("b_é")}
    assert_allclose(means(pin(source, values | slopes)), 1 + x + z + w - (x + z + w).mean())


def test_collinear_columns_are_named():
    assert "`I2MUx`" in lowered("y ~ x + I(2 * x) + z", DATA).notes[0]
    assert not lowered("y ~ x * f * g", DATA).notes


@pytest.mark.parametrize(
    ("formula", "fields", "words"),
    [
        ("y ~ x + zz", {}, "no column `zz`"),
        ("y ~ __import__('os')", {}, "__import__"),
        ("y ~ x +", {}, "ends too soon"),
        ("y ~ x z", {}, "missing"),
        ("y ~ x; z", {}, "';'"),
        ("x + z", {}, "response ~ terms"),
        ("y ~ x^2", {}, "I(x^2)"),
        ("y ~ x + y", {}, "itself"),
        ("y ~ 2", {}, "not a term"),
        ("y ~ x + 1 | g", {}, "brackets"),
        ("y ~ te(x, z)", {}, "t2"),
        ("y ~ me(x, z)", {}, "me()"),
        ("y ~ (s(x) | g)", {}, "s(x)"),
        ("y ~ (1 | g) + (x | g)", {}, "two terms"),
        ("y ~ s(x):f", {}, "by"),
        ("y ~ s(x, bs = 'ad')", {}, "`ad`"),
        ("y ~ s(x, fx = TRUE)", {}, "`fx`"),
        ("y ~ s(n)", {}, "smaller `k`"),
        ("y ~ s(f)", {}, "numbers"),
        ("y ~ gp(x, cov = 'matern32')", {}, "matern32"),
        ("y ~ mo(f)", {}, "order"),
        ("y ~ mo(x)", {}, "whole"),
        ("y ~ ar(n)", {}, "same time"),
        ("n ~ ar()", {"family": "poisson"}, "gaussian"),
        ("y ~ log(x - 2)", {}, "log(x-2)"),
        ("y | mi() ~ x", {}, "`mi`"),
        ("cbind(n, n) ~ x", {"family": "binomial"}, "trials"),
        ("n ~ x", {"family": "binomial"}, "trials"),
        ("n | trials(2) ~ x", {"family": "binomial"}, "row 4"),
        ("n ~ x", {"family": "bernoulli"}, "two levels"),
        ("n ~ x", {"family": "cumulative"}, "from 1"),
        ("f ~ x", {"family": "cumulative"}, "order"),
        ("y ~ x", {"family": "lognormal"}, "above 0"),
        ("y | cens(n) ~ x", {}, "`3`"),
        ("y | trunc(lb = 0) ~ x", {}, "bound"),
        ("y | weights(-x) ~ x", {}, "0 or more"),
        ("y ~ x", {"family": "cox"}, "cox"),
        ("y ~ x", {"link": "logit"}, "logit"),
        ("y ~ x", {"formulas": ["shape ~ x"]}, "shape"),
        ("y ~ a * x", {"formulas": ["a + b ~ 1"], "nonlinear": True}, "`b`"),
        ("y ~ a * q", {"formulas": ["a ~ 1"], "nonlinear": True}, "`q`"),
        ("y ~ f", {"levels": {"f": ["a", "b"]}}, "`c`"),
        ("y ~ x", {"priors": {"sd": "normal(0, 1)"}}, "`sd` matches no"),
        ("y ~ x", {"priors": {"b": "normal(0, 1); y ~ flat()"}}, "prior for `b`"),
        ("y ~ x", {"priors": {"b": "normal(0, sigma)"}}, "`sigma`"),
        ("y ~ x", {"priors": {"b": "normal(0, -1)"}}, "sd"),
        ("y ~ x", {"priors": {"b": "poisson(1)"}}, "continuous"),
        ("y ~ x", {"priors": {"sigma": "uniform(-2, -1)"}}, "outside"),
        ("y ~ " + "(" * 3000 + "x" + ")" * 3000, {}, "deeply"),
        ("y ~ " + "*".join(f"I(x^{k})" for k in range(30)), {}, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_refused_by_name(formula, fields, words):
    with pytest.raises(InputError) as caught:
        lowered(formula, DATA, **fields)
    assert words in caught.value.message
    assert caught.value.field


@pytest.mark.parametrize(("listed", "members"), [("c(0:1, 3)", [0, 1, 3]), ("-1:1", [0, 1]), ("c(2 - 1, 3)", [1, 3])])
def test_lists_of_values(listed, members):
    assert_allclose(list(lowered(f"y ~ I(n %in% {listed})", DATA).data.values())[1], np.isin(n, members))


@pytest.mark.parametrize("listed", ["z", "seq(1, 3)", "1:z", "1:1e9"])
def test_what_is_no_list_is_refused(listed):
    with pytest.raises(InputError, match=r"list|`seq`"):
        lowered(f"y ~ I(n %in% {listed})", DATA)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_scale_takes_any_unit(unit):
    assert_allclose(lowered("y ~ scale(x)", DATA | {"x": x * unit}).data["scalex"], (x - x.mean()) / x.std(ddof=1))


def test_masked_values_are_missing():
    assert_allclose(lowered("y ~ x", DATA | {"x": np.ma.masked_array(x, n == 0)}).data["x"], x[n > 0])


@pytest.mark.parametrize(
    ("formula", "fields", "words"),
    [
        ("y ~ text", {}, '"NA" counts'),
        ("y ~ x", {"formulas": ["sigma = 2"], "priors": {"sigma": "exponential(1)"}}, "fixes its value"),
        ("y ~ I(x^2)", {"priors": {"b_I(x^2)": 1, "b_IxE2": 2}}, "`b_IxE2` sets it too"),
    ],
)
def test_likely_slips_get_a_note(formula, fields, words):
    (note,) = lowered(formula, DATA | {"text": ["1", "2", "NA"] * 8}, **fields).notes
    assert words in note
