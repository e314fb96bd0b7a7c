"""The continuous parameters of a model, numbered, and expressions written out in terms of them alone."""

import math
from typing import Literal

import numpy as np

from bayesd.arrays import Integers
from bayesd.exact.solution import NotExact
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import TRUE, ZERO, Array, Expr, data
from bayesd.ir.functions import certain, equal, where
from bayesd.ir.statements import by_array
from bayesd.ir.traverse import substitute, transform
from bayesd.language.model import Latent, Model
from bayesd.rewrite.inlining import Inliner

Domain = Literal["real", "positive", "unit", "simplex"]
RANGES: dict[Domain, tuple[float, float]] = {
    "real": (-math.inf, math.inf),
    "positive": (0.0, math.inf),
    "unit": (0.0, 1.0),
    "simplex": (0.0, 1.0),
}
CONJUGATE_PRIORS = frozenset(
    {"beta", "uniform", "flat", "jeffreys", "gamma", "exponential", "chi_square", "inv_gamma", "dirichlet"}
    | {"normal", "multi_normal"}
)
LARGEST_EXPRESSION = 20_000  # Nodes, were it a tree.


class Unknown(Array):
    """Stands for a parameter. It carries the parameter's range, so conditions that hold on all of it fold away."""

    def __init__(self, array: Array, domain: Domain) -> None:
        super().__init__(array.name, array.shape)
        self.domain = domain
        self.lower, self.upper = RANGES[domain]
        if self.lower == 0:
            self.lower = math.ulp(0.0)  # The edge has no probability.
        self.numbers: Integers  # Of each element among all unknowns, or -1 if it is not one. `Unknowns.number` sets it.


def _domain(latent: Latent) -> Domain:
    source, name = latent.source, latent.array.name
    if source.name not in CONJUGATE_PRIORS:
        raise NotExact(f"the `{source.name}` prior of `{name}` is conjugate to no likelihood", latent.place)
    support = source.support
    if support.kind == "simplex":
        return "simplex"
    for domain, (lower, upper) in RANGES.items():
        if support.lower.lower == support.lower.upper == lower and support.upper.lower == support.upper.upper == upper:
            return domain
    raise NotExact(f"the bounds of `{name}` cut its distribution short", latent.place)


class Unknowns:
    def __init__(self, model: Model) -> None:
        self.of: dict[Array, Unknown] = {}
        for latent in model.sampled:
            domain = _domain(latent)
            if self.of.setdefault(latent.array, Unknown(latent.array, domain)).domain != domain:
                raise NotExact(f"the elements of `{latent.array.name}` have different supports", latent.place)
        defines = [define for define in model.defines if define.array in model.informed]
        self._inline = Inliner(defines, list(self.of))
        self._defines = by_array(self._inline.defines)
        self._expanding: set[Array] = set()
        self._latents = model.sampled

    def number(self) -> int:
        """Number the elements, and say how many there are. This is the first step whose cost grows with the data."""
        count = 0
        for unknown in self.of.values():
            unknown.numbers = np.full(unknown.size, -1)
        for latent in self._latents:
            offsets = Frame().instances(latent.written_loops, latent.when).offsets(latent.target)
            self.of[latent.array].numbers[offsets] = count + np.arange(offsets.size)
            count += offsets.size
        return count

    def lower(self, root: Expr) -> Expr:
        lowered = transform(self._inline(root) if self._defines else root, self._lower)
        if lowered.size > LARGEST_EXPRESSION:
            raise NotExact("its density is too long to write out")
        return lowered

    def _lower(self, expr: Expr) -> Expr:
        op = expr.op
        if op in ("checked", "required"):
            return expr.args[0]
        if op == "load" and expr.payload.values is None:
            return self._element(expr.payload, expr.args)
        if op in ("lt", "le") and not expr.known and certain(expr):
            return TRUE
        return ZERO if op == "sum" and expr.args[0] is ZERO else expr

    def _element(self, array: Array, position: tuple[Expr, ...]) -> Expr:
        """A variable that several statements define is a choice among them, made by tables of who wrote what."""
        found = self.of[array][position] if array in self.of else None
        if array in self._expanding:
            raise NotExact(f"`{array.name}` is a recurrence")
        self._expanding.add(array)
        for define in self._defines.get(array, ()):
            rows = Frame().instances(define.loops, define.when)
            tables = np.zeros((1 + len(define.loops), array.size))
            tables[:, rows.offsets(define.target)] = [np.ones(rows.shape[0]), *map(rows.column, define.loops)]
            written, *values = (data("source", table.reshape(array.shape))[position] for table in tables)
            value = substitute(self.lower(define.value), dict(zip(define.loops, values, strict=True)))
            found = value if found is None else where(equal(written, 1), value, found)
        self._expanding.remove(array)
        if found is None:
            raise NotExact(f"`{array.name}` has no definition")
        return found
