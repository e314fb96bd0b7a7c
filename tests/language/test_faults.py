"""A fault in a model or its data says where it is, what is at fault and what to do."""

import pytest

from bayesd import Settings, check
from bayesd.errors import InputError, LimitError

DATA = {
    "y": [1.5, 0.2, 3.0], "x": [1, 2, None], "g": ["a", "b", "a"], "k": [1, 0, 2], "long": [1, 2, 3, 4], "weight": 1,
    "ragged": [[1], [1, 2]], "mixed": [1, "two", 3], "nested": {"a": 1}, "ids": [2**60, 2**60 + 1], "big": 10**12,
    "gap": ["a", None, "b"], "other": ["a", "b", "bb"],
}  # fmt: skip
FAULTS = [
    ("y ~ normal(m, * 1)", 15, "value was expected"),
    ("y ~ normal(m, 1", 11, "never closed"),
    ("y ~ normal(2 m, 1)", 14, "operator"),
    ("y ~ normal(−m, 1)", 12, "plain `-`"),
    ("z <- m", 7, "`=`"),
    ("log(y) ~ normal(m, 1)", 1, "name it first"),
    ("log_liklihood += m", 1, "`log_likelihood`"),
    ("y ~ nromal(m, 1)", 5, "`normal`"),
    ("k ~ poisson_log(m)", 5, "poisson(exp("),
    ("y ~ truncated(nromal(m, 1), lower=0)", 15, "`normal`"),
    ("y ~ normal(epx(m), 1)", 12, "`exp`"),
    ("y ~ normal(exp(m, 1), 1)", 12, "1 argument"),
    ("y ~ normal(m * wieght, 1)", 16, "`weight`"),
    ("y ~ normal(m, 1); wieght ~ normal(m, 1)", 19, "`weight`"),
    ("y ~ normal(m + y * long, 1)", 18, "3 meets a vector of 4"),
    ("y ~ normal(m * x, 1)", 1, "`x[3]` is null"),
    ("y ~ normal(m * mean(x), 1)", 1, "`x[3]` is null"),
    ("y ~ normal(a[gap], 1); a[levels(g)] ~ normal(m, 1)", 1, "`gap[2]` is null"),
    ("y ~ normal(a[other], 1); a[levels(g)] ~ normal(m, 1)", 12, "no label `bb`"),
    ("y ~ normal(a[1], 1); a[levels(g)] ~ normal(m, 1)", 12, "by label"),
    ("y ~ normal(a[g], 1); a[1:2] ~ normal(m, 1)", 12, "levels("),
    ("y ~ normal(m * g, 1)", 16, "`g` is text"),
    ("y ~ normal(m * long[k], 1)", 16, "`k[2]`"),
    ("y ~ normal(m * long[y], 1)", 16, "1.5 of `long` is not a whole number"),
    ("y ~ normal(m * long[1:2][3], 1)", 16, "from 1 to 2"),
    ("y ~ normal(m[1], 1)", 12, "single number"),
    ("y ~ normal(m, k)", 1, "`k[2]`"),
    ("y ~ poisson(exp(m))", 1, "`y[1]`"),
    ("y ~ normal(m * ragged, 1)", 16, "`ragged[2]` has length 2"),
    ("y ~ normal(m * mixed, 1)", 16, "`mixed[2]`"),
    ("y ~ normal(m * nested, 1)", 16, "`nested`"),
    ("y ~ normal(m, 1); a[levels(ids)] ~ normal(0, 1)", 21, "as text"),
    ("y ~ normal(m, 1); y[2] ~ normal(0, 1)", 19, "`y[2]` is defined twice"),
    ("y ~ normal(m, 1); k = 3", 19, "in the data"),
    ("y ~ normal(a, 1); a[2:3] = m", 1, "`a[1]` is read"),
    ("y ~ normal(a, 1); a = b + m; b = a", 19, "`a` and `b`"),
    ("y ~ normal(a, 1); a[3] = m; for t in 1:2 { a[t] = a[t+1] }", 44, "later iteration"),
    ("y ~ normal(a, 1); for t in 1:3 { a[t] ~ normal(a[t], m) }", 34, "circle"),
    ("for t in 1:3 { s = s + m; y[t] ~ normal(s, 1) }", 20, "`s[t] = s[t-1]"),
    ("for t in 1:3 { s = m }; y ~ normal(s, 1)", 36, "local to the loop"),
    ("y ~ normal(d, 1); d = 2 * m; d ~ normal(0, 1)", 30, "derived from parameters"),
    ("y ~ normal(m * median(x), 1)", 16, "`x[3]` is null"),
    ("y ~ normal(m * quantile(y, 50), 1)", 16, "from 0 to 1"),
    ("y[y > 0] ~ normal(m, 1)", 1, "which(condition)"),
    ("if m > 0 { y ~ normal(m, 1) }", 6, "where("),
    ("y ~ normal(m if k else 0, 1)", 14, "where("),
    ("for i in 1:3 { if x[i] > 1 { y[i] ~ normal(m, 1) } }", 24, "`x[3]` is null"),
    ("for i in 1:3 { if k[i] { a = m } else { a = 0 }; y[i] ~ normal(a, 1) }", 64, "local"),
    ("y ~ normal(m, 1); else { a = 1 }", 19, "follows"),
    ("for t in 1:m { y[t] ~ normal(0, 1) }", 12, "depends on a parameter"),
    ("y ~ normal(a[1], 1); a[1:2.5] ~ normal(m, 1)", 26, "whole number"),
    ("y ~ uniform(0, t); t ~ uniform(0, 2)", 20, "could give these data"),
    ("y ~ normal(m, -1 - exp(m))", 1, "every starting point"),
    ("log_likelihood += m + log(k)", 1, "whatever the parameters"),
]


@pytest.mark.parametrize(("line", "column", "words"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_fault_is_placed_and_explained(line, column, words):
    with pytest.raises(InputError) as caught:
        check(f"m ~ normal(0, 1)\n{line}", DATA)
    assert words in caught.value.message
    assert caught.value.place == (2, column)


@pytest.mark.parametrize(
    "line",
    [
        "a[1:big] ~ normal(0, 1)",
        "for i in 1:big { log_prior += m }",
        "a = sum(sum(m * i * j for i in 1:1000000) for j in 1:1000000)",
        "a = identity(big)",
        "a[1:2000000] ~ normal(0, 1); weight ~ normal(a[1], 1)",
        "a = " + "exp(" * 5000 + "m" + ")" * 5000,
        "a = " + "-" * 5000 + "m",
        "# " + "x" * 100_000,
    ],
    ids=lambda line: line[:30],
)
def test_a_limit_is_named(line):
    with pytest.raises(LimitError, match="limit"):
        check(f"y ~ normal(m, 1); m ~ normal(0, 1); {line}", DATA)


def test_nothing_observed_needs_prior_only_and_a_proper_prior():
    with pytest.raises(InputError, match="prior_only"):
        check("m ~ normal(0, 1)", {})
    with pytest.raises(InputError, match="improper"):
        check("m ~ flat()", {}, Settings(prior_only=True))
