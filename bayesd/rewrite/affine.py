"""Reading an expression as an offset plus multiples of the elements of some arrays."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from typing import Self

from bayesd.ir.expr import ONE, TRUE, ZERO, Array, Expr, node
from bayesd.ir.functions import where

LARGEST_EXPRESSION = 5000  # Nodes.
DEEPEST = 100


@dataclass(frozen=True)
class Link:
    """`gain * element`, added up over `loops` wherever `when` holds."""

    element: Expr
    gain: Expr = ONE
    loops: tuple[Expr, ...] = ()
    when: Expr = TRUE


@dataclass(frozen=True)
class Affine:
    offset: Expr
    links: tuple[Link, ...] = ()

    @property
    def reads(self) -> set[Array]:
        """What the offset and the gains depend on."""
        return set(self.offset.reads).union(*(link.gain.reads for link in self.links))

    def scaled(self, scale: Callable[[Expr], Expr]) -> Self:
        links = tuple(replace(link, gain=scale(link.gain)) for link in self.links)
        return replace(self, offset=ZERO if self.offset is ZERO else scale(self.offset), links=links)

    def only(self, when: Expr) -> tuple[Link, ...]:
        return tuple(replace(link, when=when & link.when) for link in self.links)


def affine(expr: Expr, arrays: Set[Array], depth: int = 0) -> Affine | None:
    """None if the expression is not of that form, or if parameters decide which elements it reads."""
    if expr.reads.isdisjoint(arrays):
        return Affine(expr)
    if expr.op == "load":
        return Affine(ZERO, (Link(expr),)) if all(arg.known for arg in expr.args) else None
    if expr.op not in ("add", "neg", "mul", "div", "where", "sum") or expr.size > LARGEST_EXPRESSION or depth > DEEPEST:
        return None
    parts = [part for arg in expr.args if (part := affine(arg, arrays, depth + 1))]
    if len(parts) < len(expr.args):
        return None
    first, last = parts[0], parts[-1]
    match expr.op:
        case "add":
            return Affine(first.offset + last.offset, first.links + last.links)
        case "neg":
            return first.scaled(lambda x: -x)
        case "mul" if not first.links:
            return last.scaled(lambda x: first.offset * x)
        case "mul" if not last.links:
            return first.scaled(lambda x: x * last.offset)
        case "div" if not last.links:
            return first.scaled(lambda x: x / last.offset)
        case "where" if (test := expr.args[0]).known:
            return Affine(where(test, parts[1].offset, last.offset), parts[1].only(test) + last.only(~test))
        case "sum":
            variable = expr.args[1]
            offset = ZERO if first.offset is ZERO else node("sum", (first.offset, variable))
            return Affine(offset, tuple(replace(link, loops=(variable, *link.loops)) for link in first.links))
    return None
