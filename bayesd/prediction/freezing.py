"""Whole-data reductions keep their fitted values, so that `x - mean(x)` centres new rows as it did the old ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from bayesd.ir.evaluate import constant, tabulate
from bayesd.ir.expr import Expr, data, extent
from bayesd.ir.tensor import Labels, Tensor, scalar
from bayesd.ir.traverse import postorder
from bayesd.language import builtins, syntax
from bayesd.language.expressions import Translator
from bayesd.language.scope import Scope
from bayesd.language.variables import Levels
from bayesd.prediction.outline import Outline

Tree = TypeVar("Tree", bound=syntax.Node)
Translated = Mapping[syntax.Node, tuple[Tensor, Scope]]
FLAGS = ("left", "right", "until")
REDUCTIONS = {*builtins.REDUCTIONS, "sd", "var", "median", "quantile", "argmax", "argmin"}


def summarises(node: syntax.Node) -> bool:
    """Whether its value may be one that is kept. `sum(x) / N` is a mean, and is kept as a whole."""
    if isinstance(node, syntax.Chain):
        first = node.operands[0]
        return set(node.operators) == {"/"} and isinstance(first, syntax.Call) and first.function == "sum"
    if not isinstance(node, syntax.Call) or len(node.arguments) != 1 + (node.function == "quantile"):
        return False
    return node.function in (*REDUCTIONS, "levels", "length") and not isinstance(node.arguments[0], syntax.Listing)


class Freezer:
    """Rewrites syntax. What reads one of the `moving` names gets the value that it had when it was `translated`."""

    def __init__(self, outline: Outline, translated: Translated, moving: Collection[str]) -> None:
        self._definitions = outline.keeping(lambda statement: statement.operator == "=")
        self._outline, self._translated, self._moving = outline, translated, moving
        self._sizes = _sizes(self._definitions, outline.body)

    def __call__(self, node: Tree) -> Tree:
        """A statement or a loop."""
        return node.map(self.expression)

    def expression(self, node: syntax.Node) -> syntax.Node:
        inner = node.map(self.expression)
        if isinstance(inner, syntax.Call) and inner.function == "censored":
            # Flags belong to the fitted rows, and predictions come from the uncensored distribution.
            flags = [a for a in inner.arguments if isinstance(a, syntax.Named) and a.name in FLAGS]
            rest = tuple(a for a in inner.arguments if a not in flags)
            return rest[0] if len(rest) == 1 and isinstance(rest[0], syntax.Call) else replace(inner, arguments=rest)
        if not summarises(node) or node not in self._translated:
            return inner
        tensor, scope = self._translated[node]
        if self._outline.upstream(scope.globals_in([node])).isdisjoint(self._moving):
            return inner
        function = node.function if isinstance(node, syntax.Call) else "sum"
        argument = self._translated[next(node.children())][0]
        if isinstance(tensor, Levels):
            return syntax.Computed(node.place, partial(_with_fitted_labels, tensor, inner), (inner,))
        if node in self._sizes and function == "max" and not tensor.rank and _is_fixed(tensor.at()):
            return syntax.Computed(node.place, partial(_at_least, constant(tensor.at()), inner), (inner,))
        if node in self._sizes and function != "min":
            return inner
        if function == "length" and not any(argument.labels):
            return inner
        if tensor.general()[0].known:
            return _frozen(tensor, scope, inner)
        if isinstance(inner, syntax.Call) and argument.rank == 1 and argument.labels[0]:
            over = syntax.Computed(
                node.place, partial(_only, argument.labels[0], inner.arguments[0]), inner.arguments[:1]
            )
            return (
                inner
                if isinstance(inner.arguments[0], syntax.Comprehension)
                else replace(inner, arguments=(over, *inner.arguments[1:]))
            )
        return inner


def _is_fixed(expr: Expr) -> bool:
    return expr.known and not expr.free


def _sizes(definitions: Outline, body: Sequence[syntax.Node]) -> set[syntax.Node]:
    """The syntax that computes the end of a range or a size. That must follow the new data."""

    def roots(node: syntax.Node) -> Iterator[syntax.Node]:
        if isinstance(node, syntax.Span):
            yield node
        elif isinstance(node, syntax.Call) and node.function in ("rep", "identity"):
            yield from node.arguments[node.function == "rep" :]

    direct = [root for item in body for node in item.walk() for root in roots(node)]
    names = definitions.upstream(name for root in direct for name in syntax.names_in(root))
    direct += [statement.right for statement, _ in definitions.statements if statement.name in names]
    return {node for root in direct for node in root.walk()}


def _loops(scope: Scope) -> list[Expr]:
    return [*_loops(scope.outer), scope.entered[0]] if scope.outer and scope.entered else []


def _frozen(tensor: Tensor, scope: Scope, original: syntax.Node) -> syntax.Node:
    """A reduction that picks its rows by a loop variable, such as a row's sum or a running mean, is not kept."""
    (body, own), around = tensor.general(), _loops(scope)
    nodes = postorder([body])
    by_row = [e.args[0] for e in nodes if e.op == "index" or (e.op == "load" and e.args)]
    if any(position.free & body.free for position in by_row):
        return original
    depths = [depth for depth, loop in enumerate(around) if loop.payload in body.free]
    table = data("fitted", tabulate(body, [*(around[depth] for depth in depths), *own]))

    def make(translator: Translator, scope: Scope) -> Tensor:
        loops = [translator.loops(scope)[depth] for depth in depths]
        if tuple(map(extent, loops)) != table.shape[: len(loops)]:
            return translator.value(original, scope)
        return Tensor(table.shape[len(loops) :], lambda *at: table[(*loops, *at)], tensor.labels)

    return syntax.Computed(original.place, make, (original,) if depths else ())


def _with_fitted_labels(fitted: Levels, original: syntax.Node, translator: Translator, scope: Scope) -> Tensor:
    """Unseen labels join the fitted ones, so that parameters have room for them."""
    source = translator.value(next(original.children()), scope)
    fresh = translator.value(original, scope) if source.general()[0].known else fitted
    assert isinstance(fresh, Levels)
    return translator.labelled({*fitted.domain, *fresh.domain}, fitted.text)


def _at_least(fitted: float, original: syntax.Node, translator: Translator, scope: Scope) -> Tensor:
    """`1:max(group)` grows for a new group, and does not shrink."""
    fresh = translator.value(original, scope).at()
    return scalar(max(fitted, constant(fresh)) if _is_fixed(fresh) else fitted)


def _only(labels: Labels, original: syntax.Node, translator: Translator, scope: Scope) -> Tensor:
    """`mean(a)` stays over the fitted groups, or else a new group would move the predictions of the old."""
    values = translator.number(original, scope)
    number = {label: k for k, label in enumerate(values.labels[0] or ())}
    if len(number) == len(labels) or not number.keys() >= set(labels):
        return values
    positions = data("fitted", [number[label] for label in labels])
    return Tensor([len(labels)], lambda k: values.at(positions[k]), [labels])
