"""Families, their links and the default priors of their parameters, all as brms has them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bayesd.arrays import Flags, Floats

INVERSE_LINKS = {
    "identity": "{}",
    "log": "exp({})",
    "inverse": "(1 / {})",
    "sqrt": "square({})",
    "softplus": "softplus({})",
    "logit": "inv_logit({})",
    "probit": "Phi({})",
    "cloglog": "(-expm1(-exp({})))",
    "cauchit": "(0.5 + atan({}) / pi())",
    "tan_half": "(2 * atan({}))",
    "logm1": "(1 + exp({}))",
}
# Under these links, default priors take their location and scale from the response.
SCALING_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda y: y,
    "sqrt": np.sqrt,
    "log": lambda y: np.log(np.where(y == 0, 0.1, y)),
    "inverse": lambda y: 1 / np.where(y == 0, 0.1, y),
}
WEAK = "student_t(3, 0, 2.5)"
SPREAD = "half_student_t(3, {scale})"


@dataclass(frozen=True)
class Parameter:
    """A parameter of a family other than its mean."""

    name: str
    prior: str  # When it is one constant.
    lower: float = 0.0
    upper: float = math.inf
    link: str = "log"
    intercept: str = WEAK  # The prior of its intercept, when it has a formula.


@dataclass(frozen=True)
class Outcomes:
    """What a response may hold."""

    words: str
    allows: Callable[[Floats], Flags]


@dataclass(frozen=True)
class Family:
    distribution: str  # In the model language, over `mu`, `trials` and the parameters.
    links: tuple[str, ...]  # The default first.
    outcomes: Outcomes | Literal["binary", "ordinal", "categorical"]
    parameters: tuple[Parameter, ...] = ()
    logged: bool = False  # `mu` describes the log of the response.

    @property
    def has_trials(self) -> bool:
        return "{trials}" in self.distribution


REAL = Outcomes("finite", np.isfinite)
POSITIVE = Outcomes("above 0", lambda y: y > 0)
NOT_NEGATIVE = Outcomes("0 or more", lambda y: y >= 0)
COUNTS = Outcomes("a whole number, 0 or more,", lambda y: (y >= 0) & (y == np.floor(y)))
SHARES = Outcomes("above 0 and below 1", lambda y: (y > 0) & (y < 1))
SHARES_OR_ZERO = Outcomes("0 or more and below 1", lambda y: (y >= 0) & (y < 1))
ANGLES = Outcomes("an angle in radians from -pi to pi", lambda y: np.abs(y) <= math.pi + 1e-6)

SIGMA = Parameter("sigma", SPREAD)
NU = Parameter("nu", "truncated(gamma(2, 0.1), lower=1)", 1.0, link="logm1", intercept="normal(2.7, 0.8)")
SHAPE, PHI = Parameter("shape", "gamma(0.01, 0.01)"), Parameter("phi", "gamma(0.01, 0.01)")
DISPERSION = Parameter("shape", "inv_gamma(0.4, 0.3)")
KAPPA = Parameter("kappa", "gamma(2, 0.01)", intercept="normal(5, 0.8)")
SKEW = Parameter("alpha", "normal(0, 4)", -math.inf, link="identity", intercept="normal(0, 4)")

OF_REALS = ("identity", "log", "inverse", "softplus")
OF_COUNTS = ("log", "identity", "sqrt", "softplus")
OF_POSITIVES = ("log", "identity", "inverse", "softplus")
OF_CHANCES = ("logit", "probit", "cloglog", "cauchit", "identity", "log")

# brms gives the skew normal by its mean and sd. `_SHIFT` is its mean at location 0 and scale 1.
_SHIFT = "sqrt(2 / pi()) * {alpha} / sqrt(1 + {alpha}^2)"
_OMEGA = f"{{sigma}} / sqrt(1 - ({_SHIFT})^2)"

FAMILIES = {
    "gaussian": Family("normal({mu}, {sigma})", OF_REALS, REAL, (SIGMA,)),
    "student": Family("student_t({nu}, {mu}, {sigma})", OF_REALS, REAL, (SIGMA, NU)),
    "skew_normal": Family(
        f"skew_normal({{mu}} - {_OMEGA} * {_SHIFT}, {_OMEGA}, {{alpha}})", OF_REALS, REAL, (SIGMA, SKEW)
    ),
    "bernoulli": Family("bernoulli({mu})", OF_CHANCES, "binary"),
    "binomial": Family("binomial({trials}, {mu})", OF_CHANCES, COUNTS),
    "beta_binomial": Family("beta_binomial({trials}, {mu} * {phi}, (1 - {mu}) * {phi})", OF_CHANCES, COUNTS, (PHI,)),
    "poisson": Family("poisson({mu})", OF_COUNTS, COUNTS),
    "negbinomial": Family("neg_binomial({mu}, {shape})", OF_COUNTS, COUNTS, (DISPERSION,)),
    "geometric": Family("neg_binomial({mu}, 1)", OF_COUNTS, COUNTS),
    "lognormal": Family("lognormal({mu}, {sigma})", ("identity", "inverse"), POSITIVE, (SIGMA,), logged=True),
    "gamma": Family("gamma({shape}, {shape} / {mu})", OF_POSITIVES, POSITIVE, (SHAPE,)),
    "weibull": Family("weibull({shape}, {mu} / exp(lgamma(1 + 1 / {shape})))", OF_POSITIVES, POSITIVE, (SHAPE,)),
    "exponential": Family("exponential(1 / {mu})", OF_POSITIVES, NOT_NEGATIVE),
    "beta": Family("beta({mu} * {phi}, (1 - {mu}) * {phi})", OF_CHANCES, SHARES, (PHI,)),
    "von_mises": Family("von_mises({mu}, {kappa})", ("tan_half", "identity"), ANGLES, (KAPPA,)),
    "cumulative": Family("{ordered}({mu}, {thresholds})", ("logit", "probit"), "ordinal"),
    "categorical": Family("categorical(softmax({mu}))", ("logit",), "categorical"),
}


def _with_zeros(base: Family, wrapper: str, chance: str) -> Family:
    assert isinstance(base.outcomes, Outcomes)
    return replace(
        base,
        distribution=f"{wrapper}({{{chance}}}, {base.distribution})",
        outcomes={POSITIVE: NOT_NEGATIVE, SHARES: SHARES_OR_ZERO}.get(base.outcomes, base.outcomes),
        parameters=(*base.parameters, Parameter(chance, "beta(1, 1)", 0.0, 1.0, "logit", "logistic(0, 1)")),
    )


FAMILIES |= {
    f"{wrapper}_{name}": _with_zeros(FAMILIES[name], wrapper, chance)
    for wrapper, chance, names in (
        ("zero_inflated", "zi", ("poisson", "negbinomial", "binomial", "beta_binomial", "beta")),
        ("hurdle", "hu", ("poisson", "negbinomial", "gamma", "lognormal")),
    )
    for name in names
}
ORDERED = {"logit": "ordered_logistic", "probit": "ordered_probit"}
