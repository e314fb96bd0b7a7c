"""Distributions as expressions: the conditions around a density, and `log_density`, `cdf` and their kin."""

import math
from collections.abc import Iterable

from bayesd.distributions import Distribution, Family, Requirement
from bayesd.errors import InputError
from bayesd.ir.evaluate import tabulate
from bayesd.ir.expr import TRUE, Expr, node
from bayesd.ir.functions import exp, where
from bayesd.ir.tensor import Tensor
from bayesd.ir.traverse import free_variables

DENSITIES = ("log_density", "cdf", "log_cdf", "log_ccdf")


def runtime_conditions(requirements: Iterable[Requirement]) -> list[Expr]:
    """Those that depend on parameters. The boundary is let in, so that `exp(u) > 0` can be proved from ranges."""
    tests = [r.holds for r in requirements if not r.holds.known and not r.data_only]
    return [node("required", (test.args[0] <= test.args[1] if test.op == "lt" else test,)) for test in tests]


def _all_hold(requirements: list[Requirement]) -> Expr:
    known = [r.holds for r in requirements if r.holds.known]
    doubtful = [test for test in known if not tabulate(test, free_variables(test)).all()]
    result = TRUE
    for test in doubtful + runtime_conditions(requirements):
        result &= test
    return result


def _evaluate(name: str, distribution: Distribution, x: Tensor) -> Expr:
    if name == "log_density":
        value = where(_all_hold(distribution.contains(x)), distribution.log_density(x), -math.inf)
    else:
        value = distribution.log_ccdf(x.at()) if name == "log_ccdf" else distribution.log_cdf(x.at())
    return where(_all_hold(distribution.requirements()), exp(value) if name == "cdf" else value, math.nan)


def density_function(name: str, x: Tensor, family: Family) -> Tensor:
    """One value for each element or event. A single `x` is tried under every distribution of the family."""
    if name != "log_density" and family.event_rank:
        raise InputError(f"`{name}` takes a distribution of single numbers.")
    if x.rank == family.event_rank and len(family.shape) > x.rank:
        single, extra = x, len(family.shape) - x.rank
        x = Tensor(family.shape[:extra] + x.shape, lambda *at: single.at(*at[extra:]), family.labels[:extra] + x.labels)
    instance, batch = family.over(x.shape), x.rank - family.event_rank
    return Tensor(x.shape[:batch], lambda *at: _evaluate(name, instance(*at), x.part(*at)), x.labels[:batch])
