"""Write the tables of distributions.md from the declarations: `make docs`."""

import re
from collections import defaultdict
from pathlib import Path
from typing import get_args

from bayesd.distributions import DECLARATIONS, Distribution, arguments
from bayesd.distributions.family import Form
from bayesd.distributions.requirements import all_hold
from bayesd.distributions.support import INF, NEG_INF
from bayesd.ir.expr import FALSE, Array, Expr
from bayesd.ir.tensor import scalar, whole_array

PAGE = Path(__file__).with_name("distributions.md")
REGION = re.compile(r"(<!-- make docs: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
K = 1000  # The length of a vector argument, by which a bound that depends on it is known.

ARGUMENTS = {
    get_args(alias)[1]: words
    for alias, words in [
        (arguments.Real, "real"),
        (arguments.Bound, "real or infinite"),
        (arguments.Positive, "> 0"),
        (arguments.NonNegative, "≥ 0"),
        (arguments.Probability, "from 0 to 1"),
        (arguments.Whole, "whole"),
        (arguments.Count, "whole, ≥ 0"),
        (arguments.Flag, "0 or 1"),
        (arguments.Vector, "a vector"),
        (arguments.Location, "a vector, or one number for all"),
        (arguments.PositiveVector, "a vector, > 0"),
        (arguments.Increasing, "an increasing vector"),
        (arguments.Simplex, "a vector, ≥ 0, that sums to 1"),
        (arguments.Covariance, "symmetric, positive definite"),
        (arguments.CholeskyFactor, "lower triangular, with a positive diagonal"),
    ]
}
SUPPORTS = {
    "circle": "an angle",
    "finite": "those listed",
    "counts": "a vector of counts",
    "vector": "a vector",
    "simplex": "positive shares that sum to 1",
    "correlation": "a correlation matrix",
    "correlation_cholesky": "the lower Cholesky factor of a correlation matrix",
    "covariance": "a covariance matrix",
}


def instance(form: Form) -> Distribution:
    """The distribution with unknown arguments, each an array of its own name."""
    given = {}
    for name, domain in form.distribution.domains.items():
        array = whole_array(Array(name, (K,) * domain.rank))
        given[name] = array if domain.rank else array.at()
    return form.distribution(**given)


def is_nested(form: Form) -> bool:
    return form.family.variadic or any(domain.nested for domain in form.distribution.domains.values())


def section(form: Form) -> str:
    if is_nested(form):
        return "nested"
    if form.distribution.event_rank:
        return "arrays"
    support = instance(form).support
    if support.discrete:
        return "discrete"
    if support.kind == "circle":
        return "angles"
    return "real" if support.lower is NEG_INF and support.upper is INF else "bounded"


def describe_arguments(form: Form) -> str:
    names = defaultdict(list)
    for name, domain in form.distribution.domains.items():
        names["a distribution" if domain.nested else ARGUMENTS[domain]].append(f"`{name}`")
    return "; ".join(f"{', '.join(group)} {words}" for words, group in names.items())


def describe_bound(bound: Expr) -> str:
    if bound.number is None:
        return str(bound.payload.name)
    return {K: "K", K + 1: "K + 1"}.get(int(bound.number), f"{bound.number:g}")


def describe_values(distribution: Distribution) -> str:
    support = distribution.support
    if support.kind in SUPPORTS:
        return SUPPORTS[support.kind]
    if support.lower is NEG_INF and support.upper is INF:
        return "any"
    lower = describe_bound(support.lower)
    if support.kind == "integer":
        return f"{lower} … {'∞' if support.upper is INF else describe_bound(support.upper)}"
    below, above = (all_hold(distribution.contains(scalar(end))) is FALSE for end in (support.lower, support.upper))
    if support.upper is INF:
        return f"x {'>' if below else '≥'} {lower}"
    return f"{lower} {'<' if below else '≤'} x {'<' if above else '≤'} {describe_bound(support.upper)}"


def table(forms: list[Form]) -> str:
    nested = is_nested(forms[0])
    rows = [["Distribution", "Arguments", "Values"], ["---"] * 3]
    rows += [
        [f"`{form}`", describe_arguments(form), "" if nested else describe_values(instance(form))] for form in forms
    ]
    return "".join(f"| {' | '.join(row[:2] if nested else row)} |\n" for row in rows)


def regenerated(page: str) -> str:
    sections = defaultdict(list)
    for name in sorted(DECLARATIONS):
        for form in DECLARATIONS[name]:
            sections[section(form)].append(form)
    page = REGION.sub(lambda found: f"{found[1]}\n{table(sections.pop(found[2]))}\n{found[3]}", page)
    if sections:
        raise ValueError(f"{PAGE.name} has no place for these tables: {', '.join(sections)}")
    return page


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
