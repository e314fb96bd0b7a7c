"""Priors whose areas are known on paper."""

import math

import pytest

from bayesd.language.build import build_model
from bayesd.propriety.priors import propriety

LINE, HALF, UNIT = "x ~ flat()", "x ~ flat(lower=0)", "x ~ uniform(0, 1)"
ROOT_2PI = math.sqrt(math.tau)


def judged(code, name="x"):
    model = build_model(f"{code}; y ~ normal(0, 1)", {"y": 0.0})
    return {prior.name: prior for prior in propriety(model)}[name]


@pytest.mark.parametrize(
    ("start", "density", "area"),
    [
        (LINE, "log_density(x, normal(0, var=1000))", 1),
        (HALF, "log_density(x, half_cauchy(25))", 1),
        (HALF, "log_density(x, gamma(0.001, 0.001))", 1),
        (HALF, "log_density(x, inv_gamma(0.001, 0.001))", 1),
        (LINE, "log_density(x, gamma(2, 3))", 1),
        (LINE, "-x^2 / 2", ROOT_2PI),
        (LINE, "log_density(x, normal(100, 0.1))", 1),
        (LINE, "log(exp(-(x - 100)^2 / 0.02))", 0.1 * ROOT_2PI),
        (LINE, "log_density(x, normal(-12345.6, 1e-2))", 1),
        (LINE, "log_density(x, normal(0, 1e12))", 1),
        (LINE, "log_density(x, mixture([0.5, 0.5], normal(0, 30), normal(77, 1e-4)))", 1),
        (LINE, "log_density(x, student_t(0.1, 3, 2))", 1),
        (LINE, "where(x > 5 and x < 5.001, 0, -inf)", 0.001),
        (LINE, "-abs(x - 2) - 0.5 * log(abs(x - 2))", 2 * math.sqrt(math.pi)),
        (UNIT, "-0.5 * log(x) - 0.5 * log(1 - x)", math.pi),
        ("x ~ flat(lower=1)", "-1.01 * log(x)", 100),
        ("x ~ flat(upper=-3)", "x", math.exp(-3)),
        ("x ~ normal(0, 1)", "-x^2 / 2", math.sqrt(0.5)),
        ("x ~ jeffreys(); z = log(x)", "-z^2 / 2", ROOT_2PI),
        (f"{LINE}; log_prior += -0.5 * log(2 * pi())", "-x^2 / 2", 1),
        ("x[1:50] ~ flat()", "-sum(abs(x))", 2.0**50),
        ("x[1:3] ~ flat()", "-0.5 * (x / [1, 2, 3])^2", 6 * ROOT_2PI**3),
    ],
)
def test_areas(start, density, area):
    found = judged(f"{start}; log_prior += {density}")
    assert found.status == ("normalised" if area == 1 else "finite"), found.reason
    assert found.area == pytest.approx(area, rel=1e-6)


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (LINE, "improper"),
        ("x ~ jeffreys()", "improper"),
        ("x[1:2] ~ ordered(flat())", "improper"),
        (f"{HALF}; log_prior += -log(x)", "improper"),
        (f"{LINE}; log_prior += 0 * x", "improper"),
        (f"{LINE}; log_prior += -0.5 * log(1 + x^2)", "improper"),
        (f"{LINE}; log_prior += -x", "improper"),
        (f"{LINE}; log_prior += -x^2 - log(abs(x - 1))", "improper"),
        (f"{UNIT}; log_prior += -log(1 - x)", "improper"),
        ("x ~ normal(0, 1); log_prior += x^2", "improper"),
        ("x[1:2] ~ flat(); log_prior += -x[1]^2", "improper"),
        ("x ~ flat(lower=3); log_prior += -log(x) - log(log(x))", "undecided"),
        ("x ~ flat(lower=3); log_prior += -log(x) - 2 * log(log(x))", "undecided"),
        ("x ~ flat(lower=3); log_prior += -log(log(2 + exp(x)))", "undecided"),
        (f"{LINE}; log_prior += -x^2 - log(abs(x^2 - 2))", "undecided"),
        (f"{LINE}; z ~ flat(); log_prior += -(x - z)^2", "undecided"),
        ("x ~ normal(0, 1); z ~ normal(0, 1); log_prior += -(x - z)^2", "finite"),
        ("x[1:2] ~ ordered(normal([0, 1], 1))", "finite"),
        ("x ~ gamma(0.001, 0.001); w ~ poisson(x); log_likelihood += -x", "normalised"),
        ("x ~ flat(0, 3); log_likelihood += -x", "normalised"),
    ],
)
def test_verdicts(code, status):
    assert judged(code).status == status
