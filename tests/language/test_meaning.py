"""What programs mean, against NumPy."""

import numpy as np
import pytest
from scipy import special, stats

from bayesd import Settings, check, fit
from bayesd.language.build import build_model
from bayesd.programs.fitting import compile_target
from tests.oracle import assert_compiled_right

v, w = np.array([3.0, 1.0, 2.0]), np.array([0.5, -1.0, 4.0])
M = np.array([[4.0, 1.0, 0.5], [1.0, 3.0, 0.2], [0.5, 0.2, 2.0]])
DATA = {
    "v": v,
    "w": w,
    "M": M,
    "g": ["b", "a", "b"],
    "n": [10, -1, 2],
    "odd name": 7,
    "größe.cm": 2,
    "on": [True, False],
}
MEANINGS = {
    "-2^2 + 2**-1 + 2^3^2": 508.5,
    "[7 // 2, 7 % 3, -7 // 2, 1 / 4, 1 - 2 - 3, 12 / 2 / 3]": [3, 1, -4, 0.25, -4, 2],
    "(1 < 2 and not false or false) + sum(on)": 2,
    "`odd name` * größe.cm + pi()": 14 + np.pi,
    "v[2:3] + v[1:length(v)-1]": v[1:] + v[:2],
    "concat(sort(w), rank([2, 1, 2]))": [-1, 0.5, 4, 2.5, 1, 2.5],
    "concat(median(w), quantile(w, [0, 0.2, 1]))": [0.5, -1, -0.4, 4],
    "[median(M[i]) + argmax(M[i]) + 10 * argmin(M[i]) for i in 1:3]": [32, 33, 23.5],
    'concat(v[which(g == "b")], sum(v[which(v > 5)]))': [3, 2, 0],
    "v[[3, 1]]": v[[2, 0]],
    "M[2] * M[:, 1]": M[1] * M[:, 0],
    "M[v, [1, 1, 2]]": M[[2, 0, 1], [0, 0, 1]],
    "M[1:2, 2:3]": M[:2, 1:],
    "M[v, 1:2]": M[[2, 0, 1], :2],
    "v @ M @ w + dot(v, w)": v @ M @ w + v @ w,
    "[[i * j for j in 1:3] for i in 1:2]": np.outer([1, 2], [1, 2, 3]),
    "[sum(v), prod(v), mean(M), min(w), max(w), sd(w), var(w)]": [6, 6, M.mean(), -1, 4, w.std(ddof=1), w.var(ddof=1)],
    "sum(M[k] * k for k in 1:3)": np.arange(1, 4) @ M,
    "sum([M[k] for k in 1:2])": M[:2].sum(),
    "sum(v[k] for k in 3:2) + prod(v[3:2])": 1,
    "[sum(v[1:k]) for k in 1:3] - cumsum(v)": [0, 0, 0],
    "min(v, w) + max(v, 2)": np.minimum(v, w) + np.maximum(v, 2),
    "softmax(M) * log_sum_exp(w)": special.softmax(M, axis=1) * special.logsumexp(w),
    "concat(v, 5, rep(0, 2))": [3, 1, 2, 5, 0, 0],
    "rep(1, 2, 3) @ (diag(v) + identity(3) + transpose(outer(v, w)))":
        np.ones((2, 3)) @ (np.diag(v + 1) + np.outer(w, v)),
    "cholesky(M) + inverse(M)": np.linalg.cholesky(M) + np.linalg.inv(M),
    "solve(M, v) + eigenvalues(M) + diag(M)": np.linalg.solve(M, v) + np.linalg.eigvalsh(M) + np.diag(M),
    "[det(M), log_det(M), trace(M), rows(M), cols(M[:, 1:2])]": [np.linalg.det(M), np.log(np.linalg.det(M)), 9, 3, 2],
    "[logit(0.2), log10(1000), log_diff_exp(2, 1), inv_Phi(0.3), 0^2]":
        [-np.log(4), 3, np.log(np.e**2 - np.e), special.ndtri(0.3), 0],
    '(g == "b") + where(w > 0, log(w), 0)': [1 + np.log(0.5), 0, 1 + np.log(4)],
    "[where(k > 1, v[k-1], 0) for k in 1:3]": [0, 3, 1],
    "levels(n)": [-1, 2, 10],
    '[sum(v * (g == a)) for a in levels(g)][g]': [5, 1, 5],
    "log_density(w, exponential(v))": stats.expon.logpdf(w, scale=1 / v),
    "log_density(1, normal(w, var=4)) + log_ccdf(v, gamma(2, 1))": stats.norm.logpdf(1, w, 2) + stats.gamma.logsf(v, 2),
    "log_density(M, multi_normal(v, M))": stats.multivariate_normal(v, M).logpdf(M),
    "(1 +  # a comment\n 2) *\n 3": 9,
    " + ".join(["v"] * 3000): 3000 * v,
}  # fmt: skip


@pytest.mark.parametrize("expression", MEANINGS, ids=lambda expression: expression[:40])
def test_an_expression_of_data(expression):
    found = build_model(f"result = {expression}", DATA, prior_only=True).variables["result"].array.values
    np.testing.assert_allclose(found, MEANINGS[expression], rtol=1e-12, atol=1e-14)


def values(code, name, data=DATA):
    posterior = fit(code, data, Settings(prior_only=True, draws=4, chains=1))
    names, draws = posterior.draws([name])
    return dict(zip(names, draws[:, 0, 0].tolist(), strict=True))


@pytest.mark.parametrize("steps", [5, 500])
@pytest.mark.parametrize(
    "code",
    [
        "for t in 2:T { b[t] = a[t] + 1; a[t] = b[t-1] + step; step = 2 }; b[1] = 0",
        "b[2:T] = b[1:T-1] + 3; b[1] = 0",
        "for t in 1:T { if t == 1 { b[t] = 0 } else if (t % 2) { b[t] = b[t-2] + 6 }\n else\n { b[t] = b[t-1] + 3 } }",
        "if = 3; if T > 0 { else[1] = 0 } else { else[1] = 1 }\nelse[2:T] = else[1:T-1] + if; b = else",
        "for t in 1:T-1 { b[t+1] = a[t] + 1 }; b[1] = 0; for t in 1:T { a[t] = b[t] + 2 }",
        "for t in 1:T { b[t] = where(t > 1, b[t-1] + 3, 0) }",
        "for i in 1:2 { c[i, 1] = 0; for t in 2:T { c[i, t] = c[i, t-1] + i } }; b = c[1] + c[2]",
    ],
)
def test_recurrences_in_any_order(code, steps):
    assert list(values(code, "b", {"T": steps}).values()) == [3 * k for k in range(steps)]


def test_undefined_elements_are_left_out():
    assert values("for t in 2:3 { for k in t:3 { m[t, k] = t * k } }", "m") == {"m[2,2]": 4, "m[2,3]": 6, "m[3,3]": 9}


def test_labels_name_and_index_elements():
    assert values("for a in levels(g) { m[a] = sum(v * (g == a)) }; twice = 2 * m", "twice") == {
        "twice[a]": 2,
        "twice[b]": 10,
    }
    assert values("m[levels(n)] = 2 * levels(n); k = m[10]", "k") == {"k": 20}
    crossed = values("m[levels(g), levels(n)] = 1", "m")
    assert list(crossed)[:4] == ["m[a,-1]", "m[a,2]", "m[a,10]", "m[b,-1]"]
    assert values("m[levels(g), 1:2] = 1", "m[x, y],2]", {"g": ["x, y]", "z"]}) == {"m[x, y],2]": 1}


def test_roles():
    code = """
    log_y = log(y); log_y ~ normal(b[k], s); b[1] = 0; b[2] ~ flat(); s ~ half_normal(1)
    z ~ normal(b[2], 1); fresh ~ poisson(exp(b[2])); t ~ gamma(1, 1); log_prior += -t
    """
    report = check(code, {"y": [1, 2], "k": [1, 2], "z": [0.5, None], "unused": [[1], "x"]})
    assert (report.observed, report.predicted) == (["log_y", "z"], ["fresh"])
    assert (report.parameters, report.improper_priors) == (["b", "s", "z", "t"], ["b", "t"])


def test_rows_and_windows_line_ends_read_like_columns():
    rows = compile_target("\ufeffy ~ normal(a * x, 1)\r\na ~ normal(0, 1)\r\n", [{"y": 1, "x": 2}, {"x": 3, "y": 4}])
    assert rows.evaluate(np.ones((1, 1)))[0][0] == pytest.approx(3 * stats.norm.logpdf(1))


def test_a_variable_may_share_its_name_with_a_function():
    assert check("mean ~ normal(beta, 1); beta ~ beta(1, 1)", {"mean": 0.2}).parameters == ["beta"]


def test_branches_choose_statements_by_the_data():
    code = """m ~ normal(0, 1)
        if robust { nu ~ exponential(1); v ~ student_t(nu, m, 1) } else { v ~ normal(m, 1) }
        for i in 1:3 {
            if g[i] == "b" { centre = 2 * m; w[i] ~ normal(centre, 1) }
            else { log_likelihood += log_ccdf(w[i], normal(m, 1)) }
        }"""
    rest = stats.norm.logpdf(0.3) + stats.norm.logpdf(w[[0, 2]], 0.6).sum() + stats.norm.logsf(w[1], 0.3)
    plain, robust = (compile_target(code, DATA | {"robust": flag}) for flag in (False, True))
    assert plain.evaluate(np.array([[0.3]]))[0][0] == pytest.approx(rest + stats.norm.logpdf(v, 0.3).sum())
    assert robust.evaluate(np.array([[0.3, 0]]))[0][0] == pytest.approx(rest - 1 + stats.t.logpdf(v, 1, 0.3).sum())
    assert [row.name for row in fit(code, DATA | {"robust": False}).summary()] == ["m"]


def test_parameters_are_ordered_in_each_draw():
    code = """a[1:6] ~ normal(0, 1); ranks = rank(a); sorted = sort(a); ends = [argmin(a), argmax(a)]
        middle = [median(a), quantile(a, 0.9)]; v ~ normal(middle[1] + sorted[2], 1)"""
    assert_compiled_right(compile_target(code, DATA))
    posterior = fit(code, DATA, Settings(prior_only=True, draws=20, chains=1))
    a, ranks, ordered, ends, middle = (posterior.draws([n]).values for n in ("a", "ranks", "sorted", "ends", "middle"))
    np.testing.assert_array_equal(ranks, stats.rankdata(a, axis=0))
    np.testing.assert_array_equal(ordered, np.sort(a, axis=0))
    np.testing.assert_array_equal(ends - 1, [a.argmin(axis=0), a.argmax(axis=0)])
    np.testing.assert_allclose(middle, np.quantile(a, [0.5, 0.9], axis=0))
