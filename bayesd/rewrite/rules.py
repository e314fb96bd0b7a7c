"""Algebraic rules that make a density more stable or cheaper. Each holds wherever its left side is a number."""

from collections.abc import Callable, Mapping, Sequence

from bayesd.ir.expr import ONE, TRUE, Expr, apply
from bayesd.ir.functions import certain, exp, expm1, inv_logit, log, softplus, square, where
from bayesd.ir.traverse import transform

Rule = Callable[..., Expr | None]  # Takes the arguments of the operation that it is listed under.
SYMMETRIC_CDFS = ("inv_logit", "Phi")
LINKS = ("exp", "sqrt", *SYMMETRIC_CDFS)


def simplify(root: Expr) -> Expr:
    return transform(root, _apply_rules)


def _apply_rules(expr: Expr) -> Expr:
    if expr.op == "checked":
        return expr.args[0]
    if expr.op == "required":
        return TRUE if certain(expr.args[0]) else expr.args[0]
    for rule in () if expr.known else RULES.get(expr.op, ()):
        if (rewritten := rule(*expr.args)) is not None:
            return rewritten
    return expr


def _log(x: Expr) -> Expr:
    return _apply_rules(log(x))


def _negated(x: Expr) -> Expr | None:
    return x.args[0] if x.op == "neg" else None


def _one_plus(x: Expr) -> Expr | None:
    return x.args[x.args[0] is ONE] if x.op == "add" and ONE in x.args else None


def _has_simple_log(x: Expr) -> bool:
    if x.op in ("mul", "div") and x.size < 1000:
        return any(_has_simple_log(arg) and arg.lower >= 0 for arg in x.args)
    return not x.known and x.op in LINKS


def log_of_link(x: Expr) -> Expr | None:
    """log(exp a) = a, and likewise for sqrt, inv_logit and Phi: none of them underflows on the way."""
    if x.op not in LINKS:
        return None
    a = x.args[0]
    if x.op in SYMMETRIC_CDFS:
        return -softplus(-a) if x.op == "inv_logit" else apply("log_Phi", a)
    return a if x.op == "exp" else 0.5 * _log(a)


def log_of_product(x: Expr) -> Expr | None:
    """log(a b) = log a + log b, where one of them is not negative and has a simple log."""
    if x.op not in ("mul", "div") or not _has_simple_log(x):
        return None
    first, second = map(_log, x.args)
    return first + second if x.op == "mul" else first - second


def log_of_choice(x: Expr) -> Expr | None:
    if x.op == "where" and x.args[0].known and x.size < 1000 and any(map(_has_simple_log, x.args[1:])):
        return where(x.args[0], _log(x.args[1]), _log(x.args[2]))
    return None


def log_of_one_plus(x: Expr) -> Expr | None:
    """log(1 + exp a) = softplus(a)."""
    rest = _one_plus(x)
    return None if rest is None else log1p_of_link(rest)


def log1p_of_link(x: Expr) -> Expr | None:
    if x.op == "exp":
        return softplus(x.args[0])
    other_tail = complement(ONE, x)
    return _log(other_tail) if other_tail is not None and other_tail.op in SYMMETRIC_CDFS else None


def complement(a: Expr, b: Expr) -> Expr | None:
    """1 - inv_logit(x) = inv_logit(-x), the same for Phi, and 1 - exp(x) = -expm1(x)."""
    taken = _negated(b if a is ONE else a) if ONE in (a, b) else None
    if taken is None or taken.op not in ("exp", *SYMMETRIC_CDFS):
        return None
    return -expm1(taken.args[0]) if taken.op == "exp" else apply(taken.op, -taken.args[0])


def logistic_written_out(a: Expr, b: Expr) -> Expr | None:
    """1 / (1 + exp(-x)) and exp(x) / (1 + exp(x)) are inv_logit(x)."""
    odds = _one_plus(b)
    if odds is None or odds.op != "exp":
        return None
    return inv_logit(odds.args[0]) if a is odds else a * inv_logit(-odds.args[0])


def choice_inside_link(test: Expr, a: Expr, b: Expr) -> Expr | None:
    """where(c, f(x), f(-x)) = f(±x), so a Bernoulli likelihood takes one function call a row."""
    if test.known and a.op == b.op and a.op in SYMMETRIC_CDFS and a.args[0] is -b.args[0]:
        return apply(a.op, where(test, 1, -1) * a.args[0])
    return None


def square_of_quotient(x: Expr) -> Expr | None:
    """A normal density given its variance, or its log sd, takes no square root and no division by an exponential."""
    if x.op != "div" or x.args[1].op not in ("sqrt", "exp") or x.args[1].known:
        return None
    top, inner = square(x.args[0]), x.args[1].args[0]
    return top / inner if x.args[1].op == "sqrt" else top * exp(-2 * inner)


def power_of_positive(base: Expr, exponent: Expr) -> Expr | None:
    """a^s = exp(s log a), where the log is free."""
    if (base.known and base.lower > 0) or base.op == "exp":
        return exp(exponent * _log(base))
    return None


RULES: Mapping[str, Sequence[Rule]] = {
    "log": (log_of_link, log_of_product, log_of_choice, log_of_one_plus),
    "log1p": (log1p_of_link,),
    "add": (complement,),
    "div": (logistic_written_out,),
    "where": (choice_inside_link,),
    "square": (square_of_quotient,),
    "pow": (power_of_positive,),
}
