"""Random programs: the native density against the NumPy back end, and its gradient against finite differences."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bayesd import check
from bayesd.errors import InputError
from bayesd.programs.fitting import compile_target
from tests.oracle import assert_compiled_right

QUICK = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
PRIORS = (
    "a ~ normal(0, 1); s ~ gamma(2, 2); b[1:6] ~ normal(0, 1); u[1:3] ~ normal(a, s); log_prior += (u[1] + b[1]) / 9\n"
)
ROW = [
    "a",
    "s",
    "x[t]",
    "u[g[t]]",
    "b[2]",
    "0.7",
    "dot(X[t], b) / 3",
    "t / N",
    "(g[t] == 2)",
    "mean(u)",
    "[a, s, 1][g[t]]",
]
UNARY = [
    "-({})", "tanh({})", "sin({})", "atan({})", "inv_logit({})", "softplus({})", "Phi({})", "exp(cos({}))",
    "log(1 + ({})^2)", "sqrt(1 + square({}))", "log(inv_logit({}))", "lgamma(2 + cos({}))", "s^tanh({})",
    "sum(b[k] * tanh({}) for k in 1:6)", "prod(1 + sin({}) / (k + 1) for k in 1:5)", "max(b[k] + {} for k in 1:6)",
    "log_sum_exp(u * tanh({}))", "sum(b[k] * cos({}) for k in 1:g[t])", "where(x[t] > 0, log(x[t]) * {}, 0)",
    "log_det([[2 + s, tanh({0})], [tanh({0}), 1]])", "cumsum(b * sin({}))[g[t] + 2]",
]  # fmt: skip
BINARY = [
    "({} + {})", "({} - {})", "({} * tanh({}))", "({} / (2 + sin({})))", "log_add_exp({}, {})", "max({}, {} + 0.1)",
    "where(g[t] == 1, {}, {})", "where(a > 0, {}, {})", "solve([[3, sin({})], [1, 2]], [cos({}), 1])[1]",
]  # fmt: skip
LIKELIHOODS = [
    "y[t] ~ normal({}, s)", "y[t] ~ normal({}, exp(tanh({})))", "y[t] ~ student_t(1 + s, {}, 1)",
    "hit[t] ~ bernoulli(inv_logit({}))", "g[t] ~ poisson(exp(tanh({})))", "g[t] ~ neg_binomial(1 + softplus({}), s)",
    "y[t] ~ mixture([0.3, 0.7], normal({}, 1), logistic({}, s))", "log_likelihood += tanh({})",
    "g[t] ~ gamma(s, s / exp(a + tanh({})))", "log_likelihood += s * (a + sin({}) + log(2 + cos({})))",
]  # fmt: skip


def filled(templates, parts):
    return st.builds(lambda template, a, b: template.format(a, b), st.sampled_from(templates), parts, parts)


def expressions(leaves):
    return st.recursive(st.sampled_from(leaves), lambda inner: filled(UNARY + BINARY, inner), max_leaves=6)


def table(rows):
    rng = np.random.default_rng(rows)
    x, y = rng.normal(size=(2, rows))
    return {
        "N": rows,
        "x": x.round(),
        "y": y,
        "X": rng.normal(size=(rows, 6)),
        "g": rng.integers(1, 4, rows),
        "hit": y > 0,
    }


@settings(QUICK, max_examples=40)
@given(filled(LIKELIHOODS, expressions(ROW)), st.sampled_from([3, 17, 203]))
def test_independent_rows(likelihood, rows):
    assert_compiled_right(compile_target(f"{PRIORS} for t in 1:N {{ {likelihood} }}", table(rows)))


LAGGED = [*ROW[:5], "p[t-1]", "q[t-1]", "p[1]", "where(t > 2, q[t-2], 0)", "mean(p[1:t-1])"]


@settings(QUICK, max_examples=25)
@given(expressions(LAGGED), expressions([*LAGGED, "p[t]"]), filled(LIKELIHOODS, expressions(["p[t]", "q[t]"])))
def test_coupled_recurrences(first, second, likelihood):
    loop = f"for t in 2:N {{ {likelihood}; q[t] = 0.5 * sin({second}); p[t] = 0.5 * tanh({first}) }}"
    assert_compiled_right(compile_target(f"{PRIORS}{loop}; p[1] = a; q[1] = s", table(24)))


LINEAR = ["x[t]", "X[t, 2]", "1", "-2", "0.5", "t / N", "(g[t] == 2)"]
EFFECTS = ["a", "b[1]", "b[g[t]]", "u[g[t]]", "v[h[t]]", "w[g[t], h[t]]", "z[t]", "z[N + 1 - t]", "s * b[3]"]
HIERARCHIES = [
    "v[1:4] ~ normal(0, 1)", "v[1:4] ~ normal(a, s)", "v[1:4] ~ student_t(4, a + b[1], s)", "v[1:4] ~ lognormal(a, s)",
    "r[1:4] ~ normal(0, 1); v = a + s * r", "v[1] = 0; v[2:4] ~ normal(u, s)",
    "v[1:4] ~ multi_normal(rep(a, 4), identity(4) * s + 0.3)",
]  # fmt: skip
SERIES = [
    "z[1:N] ~ normal(0, s)", "z[1] ~ normal(0, 1); for t in 2:N { z[t] ~ normal(z[t-1], s) }",
    "z[1] ~ normal(0, 1); z[2:N] ~ normal(a + tanh(b[2]) * z[1:N-1], s)", "e[1:N] ~ normal(0, s); z = cumsum(e) / 4",
    "z[1:2] ~ normal(0, 1); for t in 3:N { z[t] ~ normal(0.5 * z[t-1] - 0.2 * z[t-2], s) }",
    "z[1:3] = a; for t in 4:N { z[t] = 0.3 * z[t-3] - 0.2 * z[t-2] + b[2] * x[t-1] }",
    "z[N] = s; for t in 1:N-1 { z[N-t] = 0.5 * z[N-t+1] + a * x[t] }",
    "m[1, 1:2] = [a, s]; for t in 2:N { for k in 1:2 { m[t, k] = 0.4 * m[t-1, 3-k] + b[k] * x[t] } }; z = m[:, 2]",
]  # fmt: skip
PREDICTED = [
    "y[t] ~ normal({}, s)", "y[t] ~ normal({}, 1 + g[t])", "y[t] ~ normal({}, s * h[t])", "y[t] ~ student_t(5, {}, s)",
    "hit[t] ~ bernoulli(inv_logit({}))", "g[t] ~ poisson(exp(({}) / 9))", "g[t] ~ lognormal({}, s)",
    "g[t] ~ binomial(5, inv_logit({}))", "log_likelihood += {}", "log_likelihood += x[t] * ({}) - s^2",
]  # fmt: skip
TERMS = st.lists(st.tuples(st.sampled_from(LINEAR), st.sampled_from(EFFECTS)).map(" * ".join), min_size=1, max_size=4)


@settings(QUICK, max_examples=40)
@given(*map(st.sampled_from, (PREDICTED, HIERARCHIES, SERIES, [5, 33, 130])), TERMS)
def test_linear_predictors_of_effects_and_series(likelihood, hierarchy, series, rows, terms):
    """These reach merged rows, sufficient statistics, guides and lags, which curved expressions seldom do."""
    body = likelihood.format(" + ".join(terms))
    code = f"{PRIORS}{hierarchy}; {series}; w[1:3, 1:4] ~ normal(0, s); for t in 1:N {{ {body} }}"
    code += "; o ~ normal(v[2] + z[4] + w[1, 1], 3)"  # So that none of them is a mere prediction.
    assert_compiled_right(compile_target(code, table(rows) | {"h": 1 + np.arange(rows) % 4, "o": 0.4}))


TOKENS = [
    "y", "x", "g", "X", "a", "b", "t", "N", "w", "~", "=", "+=", "(", ")", "[", "]", "{", "}", ",", ":", ";", "+", "-",
    "*", "/", "^", "@", "==", "<", "for", "in", "and", "not", "0", "1", "2", "2.5", "1e308", "inf", '"u"',
    "normal", "gamma", "dirichlet", "multi_normal", "truncated", "mixture", "ordered", "lkj", "sum", "where", "levels",
    "rep", "cholesky", "concat", "log_likelihood", "log_density", "lower=", "identity", "cumsum", "softmax", "diag",
    "length",
]  # fmt: skip
SOUND = [
    "y ~ normal ( a + X @ b , 1 ) ; a ~ normal ( 0 , 1 ) ; b [ 1 : 6 ] ~ normal ( 0 , 1 )",
    "for t in 2 : N { w [ t ] = a * w [ t - 1 ] ; y [ t ] ~ normal ( w [ t ] , 1 ) } w [ 1 ] = 0 ; a ~ gamma ( 2 , 2 )",
    "y ~ mixture ( w , normal ( a [ g ] , 1 ) , normal ( 0 , 2 ) ) ; w ~ dirichlet ( rep ( 1 , 2 ) ) ;"
    " a [ levels ( g ) ] ~ truncated ( normal ( 0 , 1 ) , lower= 0 )",
    "X ~ multi_normal ( b , w ) ; w ~ lkj ( 6 , 2 ) ;"
    " b [ 1 : 6 ] ~ ordered ( normal ( 0 , sum ( x [ t ] ^ 2 for t in 1 : N ) ) )",
]


@settings(QUICK, max_examples=500)
@given(
    st.sampled_from(SOUND),
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 2), st.sampled_from(TOKENS)), min_size=1, max_size=2),
)
def test_a_damaged_program_is_compiled_or_refused_with_a_reason(program, edits):
    tokens = program.split()
    for position, removed, token in edits:
        tokens[position % len(tokens) : position % len(tokens) + removed] = [token]
    try:
        report = check(" ".join(tokens), table(8))
    except InputError as error:
        assert error.place or error.field, error.message
    else:
        assert report.observed or "log_likelihood" in tokens
