"""A log density as a sum of the few kinds of term that integrate in closed form. Anything else is not exact.

Terms are matched after derived names are written out, so neither the spelling of a model nor the name of a likelihood
matters. Nothing here reads data, so a model that does not match is turned away at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bayesd.distributions import Distribution
from bayesd.distributions.real import Normal
from bayesd.distributions.tails import LOG_2PI
from bayesd.errors import Place
from bayesd.exact.solution import NotExact, listed
from bayesd.exact.unknowns import Unknown, Unknowns
from bayesd.ir.expr import FALSE, ONE, TRUE, ZERO, Array, Expr, node
from bayesd.ir.functions import log, square, total, where
from bayesd.ir.statements import Statement, upstream
from bayesd.ir.tensor import Tensor, cholesky, identity, solve_lower, transpose
from bayesd.ir.traverse import substitute
from bayesd.language.densities import runtime_conditions
from bayesd.language.model import Model, Observation

MOST_BRANCHES = 256


class Span(NamedTuple):
    """The rows over which a term is added up."""

    loops: tuple[Expr, ...]
    when: Expr

    def where(self, condition: Expr) -> "Span":
        return Span(self.loops, self.when & condition)


class Entry(NamedTuple):
    """An unknown times a known coefficient, summed over loops of its own."""

    element: Expr
    coefficient: Expr = ONE
    loops: tuple[Expr, ...] = ()


class Affine(NamedTuple):
    offset: Expr
    entries: list[Entry]


class Monomial(NamedTuple):
    """Where a known condition holds, an expression is a known coefficient times powers of its other factors."""

    when: Expr
    coefficient: Expr
    powers: dict[Expr, float]


class Term(NamedTuple):
    span: Span
    weight: Expr
    inner: Affine | None
    scale: Expr | None  # A positive unknown, which stands raised to its variable's power.
    place: Place | None


@dataclass
class Terms:
    constants: dict[Span, Expr] = field(default_factory=dict)
    logs: list[Term] = field(default_factory=list)  # weight * log(inner)
    scales: list[Term] = field(default_factory=list)  # weight * scale^power
    squares: list[Term] = field(default_factory=list)  # weight * scale^power * inner^2
    powers: dict[Unknown, float] = field(default_factory=dict)


def expand(model: Model, unknowns: Unknowns) -> Terms:
    expander = _Expander()
    statements: list[tuple[Statement, Distribution, Tensor]] = []
    if not model.prior_only:
        statements += [(observation, observation.source, observation.value) for observation in model.observations]
    statements += [(latent, latent.source, latent.value) for latent in model.sampled]
    for statement, source, value in statements:
        expander.add(statement, _density(source, value, unknowns))
    for score in model.prior_terms + ([] if model.prior_only else model.likelihood_terms):
        expander.add(score, unknowns.lower(score.value))
    for statement, source, value in statements:
        for condition in map(
            unknowns.lower, _conditions(source, value if isinstance(statement, Observation) else None)
        ):
            if condition is not TRUE:
                raise NotExact(f"`{source.name}` rules out some values of {listed(condition.reads)}", statement.place)
    return expander.terms


def _conditions(source: Distribution, observed: Tensor | None) -> list[Expr]:
    """Those that depend on parameters. The known ones were checked with the data, and are slow to build again."""
    if source.name == "multi_normal":  # A matrix that is not positive definite leaves its density NaN.
        return []
    needs = [] if all(expr.known for expr in source.expressions()) else source.requirements()
    if observed is not None:
        support = source.support
        if source.parts() or not (support.lower.known and support.upper.known and observed.reduce().known):
            needs += source.contains(observed)
    return runtime_conditions(needs)


def check_one_scale(model: Model) -> None:
    """The commonest near miss, a normal prior that ignores an unknown noise, shows before any density is built."""
    fixed = {latent.array for latent in model.sampled if isinstance(latent.source, Normal) and not latent.reads}
    observed = [] if model.prior_only else [observation.source for observation in model.observations]
    for source in observed + [latent.source for latent in model.sampled]:
        noisy = source.mean.reads if isinstance(source, Normal) and not source.sd.known else ()
        if noisy and (mixed := fixed & upstream(noisy, model.defines)):
            raise scales_differ(list(mixed))


def scales_differ(arrays: Sequence[Array]) -> NotExact:
    return NotExact(f"the prior and the likelihood of {listed(arrays)} are not scaled by the same unknown variance")


def _density(source: Distribution, value: Tensor, unknowns: Unknowns) -> Expr:
    if source.name != "multi_normal":
        return unknowns.lower(source.log_density(value))
    # A known matrix times a scalar makes a known rotation of the elements independent.
    form, size = list(source.domains)[1], value.shape[0]
    element, axes = getattr(source, form).general()
    branches = [branch for branch in _monomials(unknowns.lower(element)) if branch.coefficient is not ZERO]
    powers = branches[0].powers if branches else {}
    across = {axis.payload for axis in axes}
    if any(b.powers != powers for b in branches) or any(part.free & across or part.lower <= 0 for part in powers):
        raise NotExact("the matrix of `multi_normal` is not a known one times a scale")
    known = sum((where(branch.when, branch.coefficient, 0) for branch in branches), ZERO)
    matrix = Tensor((size, size), lambda *at: substitute(known, dict(zip(axes, at, strict=True))))
    factor = matrix if form == "chol" else cholesky(matrix)
    rotation = transpose(factor) if form == "precision" else solve_lower(factor, identity(size))
    exponent = {"cov": -1, "chol": -2, "precision": 1}[form]
    precision = math.prod((part ** (exponent * power) for part, power in powers.items()), start=ONE)
    gap = Tensor((size,), lambda j: unknowns.lower(value.at(j) - source.arguments["mean"].at(j)))
    distance = total(size, lambda k: precision * square(total(size, lambda j: rotation.at(k, j) * gap.at(j))))
    return total(size, lambda k: log(rotation.at(k, k))) + 0.5 * (size * (log(precision) - LOG_2PI) - distance)


def _unmatched(expr: Expr) -> NotExact:
    return NotExact(f"the density is not of a conjugate form in {listed(expr.reads)}")


def _is_scale(expr: Expr) -> bool:
    return expr.op == "load" and expr.payload.domain == "positive" and all(arg.known for arg in expr.args)


def _monomials(expr: Expr) -> list[Monomial]:
    """One for each branch of the known choices among its factors."""
    op, args = expr.op, expr.args
    if expr.known:
        return [Monomial(TRUE, expr, {})]
    if op == "neg":
        return [found._replace(coefficient=-found.coefficient) for found in _monomials(args[0])]
    if op == "where" and args[0].known:
        sides = ((args[0], args[1]), (~args[0], args[2]))
        return [found._replace(when=taken & found.when) for taken, side in sides for found in _monomials(side)]
    if op in ("mul", "div"):
        left, right = _monomials(args[0]), _monomials(args[1])
        if len(left) * len(right) > MOST_BRANCHES:
            raise _unmatched(expr)
        return [_product(a, b, op == "div") for a in left for b in right]
    exponent = args[1].number if op == "pow" else {"square": 2.0, "sqrt": 0.5}.get(op)
    if exponent is not None:
        bases = _monomials(args[0])
        if exponent.is_integer() or all(part.lower >= 0 for base in bases for part in base.powers):
            return [
                Monomial(base.when, base.coefficient**exponent, {x: k * exponent for x, k in base.powers.items()})
                for base in bases
            ]
    return [Monomial(TRUE, ONE, {expr: 1.0})]


def _product(a: Monomial, b: Monomial, divide: bool) -> Monomial:
    powers = dict(a.powers)
    for part, power in b.powers.items():
        powers[part] = powers.get(part, 0.0) + (-power if divide else power)
    coefficient = a.coefficient / b.coefficient if divide else a.coefficient * b.coefficient
    return Monomial(a.when & b.when, coefficient, {x: k for x, k in powers.items() if k or not _is_scale(x)})


def _affine(expr: Expr) -> Affine:
    op, args = expr.op, expr.args
    if expr.known:
        return Affine(expr, [])
    if op == "load" and all(arg.known for arg in args):
        return Affine(ZERO, [Entry(expr)])
    if op == "add":
        a, b = map(_affine, args)
        return Affine(a.offset + b.offset, a.entries + b.entries)
    if op == "where" and args[0].known:
        a, b = map(_affine, args[1:])
        entries = [entry._replace(coefficient=where(args[0], entry.coefficient, 0)) for entry in a.entries]
        entries += [entry._replace(coefficient=where(args[0], 0, entry.coefficient)) for entry in b.entries]
        return Affine(where(args[0], a.offset, b.offset), entries)
    if op == "sum" and args[1].known:
        (offset, entries), variable = _affine(args[0]), args[1]
        runs = variable < variable.args[0]
        return Affine(
            offset if offset is ZERO else node("sum", (offset, variable)),
            [Entry(e.element, where(runs, e.coefficient, 0), (variable, *e.loops)) for e in entries],
        )
    if op == "neg":
        factor, rest = -ONE, args[0]
    elif op == "mul" and (args[0].known or args[1].known):
        factor, rest = args if args[0].known else args[::-1]
    elif op == "div" and args[1].known:
        factor, rest = 1 / args[1], args[0]
    else:
        raise _unmatched(expr)
    offset, entries = _affine(rest)
    scaled = [entry._replace(coefficient=factor * entry.coefficient) for entry in entries]
    return Affine(offset if offset is ZERO else factor * offset, scaled)


class _Expander:
    def __init__(self) -> None:
        self.terms = Terms()
        self._place: Place | None = None

    def add(self, statement: Statement, density: Expr) -> None:
        self._place = statement.place
        try:
            self._add(density, ONE, Span(statement.loops, statement.when))
        except NotExact as refusal:
            raise NotExact(refusal.reason, statement.place) from None

    def _add(self, expr: Expr, weight: Expr, span: Span, scale: dict[Expr, float] | None = None) -> None:
        """Add weight * expr, times the power of one positive unknown if there is a `scale`."""
        op, args = expr.op, expr.args
        if span.when is FALSE or expr is ZERO:
            return
        if expr.known and not scale:
            self.terms.constants[span] = self.terms.constants.get(span, ZERO) + weight * expr
        elif op == "add" and not expr.known:
            for arg in args:
                self._add(arg, weight, span, scale)
        elif op == "sum" and not expr.known and args[1].known:
            self._add(args[0], weight, Span((*span.loops, args[1]), span.when), scale)
        elif op in ("log", "log1p") and not scale:
            self._add_log(args[0] if op == "log" else 1 + args[0], weight, span)
        else:
            for found in _monomials(expr):
                found = _product(found, Monomial(TRUE, weight, scale or {}), divide=False)
                self._add_monomial(expr, found, span.where(found.when))

    def _add_monomial(self, whole: Expr, found: Monomial, span: Span) -> None:
        scale = {part: power for part, power in found.powers.items() if _is_scale(part)}
        others = [(part, power) for part, power in found.powers.items() if part not in scale]
        (part, power), weight = others[0] if others else (None, 0.0), found.coefficient
        if len(scale) > 1 or len(others) > 1:
            raise _unmatched(whole)
        if part is None and not scale:
            self._add(weight, ONE, span)
        elif part is None:
            self.terms.scales.append(Term(span, weight, None, self._scale(scale), self._place))
        elif power == 2:
            self._add_square(part, weight, span, self._scale(scale))
        elif power == 1 and part is not whole:
            self._add(part, weight, span, scale)
        else:
            raise _unmatched(whole)

    def _scale(self, scale: dict[Expr, float]) -> Expr | None:
        for element, power in scale.items():
            if self.terms.powers.setdefault(element.payload, power) != power:
                raise NotExact(f"the prior of `{element.payload.name}` is not conjugate to the way that it is used")
            return element
        return None

    def _add_square(self, expr: Expr, weight: Expr, span: Span, scale: Expr | None) -> None:
        inner = _affine(expr)
        if any(entry.element.payload.domain != "real" for entry in inner.entries):
            raise _unmatched(expr)
        self.terms.squares.append(Term(span, weight, inner, scale, self._place))

    def _add_log(self, expr: Expr, weight: Expr, span: Span) -> None:
        for when, coefficient, powers in _monomials(expr):
            if coefficient is not ONE:
                self._add(log(coefficient), weight, span.where(when))
            for part, power in powers.items():
                if part.op == "exp":
                    self._add(part.args[0], power * weight, span.where(when))
                    continue
                inner = _affine(part)
                if any(entry.element.payload.domain == "real" for entry in inner.entries):
                    raise _unmatched(expr)
                self.terms.logs.append(Term(span.where(when), power * weight, inner, None, self._place))
