"""Write definitions out where they are read, so that `p = inv_logit(eta); y ~ bernoulli(p)` fuses like one line.

Hoisting later stores again whatever this would compute too often.
"""

from collections.abc import Sequence
from dataclasses import replace

from bayesd.ir.expr import TRUE, Array, Expr
from bayesd.ir.graphs import components
from bayesd.ir.statements import Define, by_array
from bayesd.ir.traverse import substitute, transform

LARGEST_INLINED = 200  # Nodes.


class Inliner:
    """`defines` holds the same definitions, each written out in terms of those that cannot be."""

    def __init__(self, defines: Sequence[Define], opaque: Sequence[Array] = ()) -> None:
        """Something other than these definitions also writes to the `opaque` arrays."""
        self._general: dict[Array, tuple[Define, list[tuple[int, Expr, float]]]] = {}
        self._single: dict[Expr, Expr] = {}
        self.defines: list[Define] = []
        writers = by_array(defines)
        for group in components(list(writers), lambda array: [a for d in writers[array] for a in d.reads]):
            lowered = [replace(define, value=self(define.value)) for array in group for define in writers[array]]
            self.defines += lowered
            if not any(group[0] in define.reads for define in lowered):
                self._offer(lowered, complete=group[0] not in opaque)

    def _offer(self, defines: Sequence[Define], complete: bool) -> None:
        """All the definitions of one array, and whether nothing else writes to it."""
        small = [d for d in defines if not d.shared and d.when is TRUE and d.value.size <= LARGEST_INLINED]
        self._single.update({define.target: define.value for define in small if not define.loops})
        define = next((define for define in small if define.loops), None)
        if define is None or not complete:
            return
        # Each loop variable must be readable from one index, as `t` is from `mu[t + 1]`.
        gaps = [(axis, v, (at - v).number) for v in define.loops for axis, at in enumerate(define.target.args)]
        found = {v: (axis, v, gap) for axis, v, gap in gaps if gap is not None}
        if len(found) == len(define.loops):
            self._general[define.array] = define, list(found.values())
            if any(self._expand(other.target) is not other.value for other in defines if other is not define):
                del self._general[define.array]

    def __call__(self, root: Expr) -> Expr:
        return transform(root, self._expand, lambda expr: expr.reads)

    def _expand(self, expr: Expr) -> Expr:
        if expr.op != "load" or expr.payload not in self._general:
            return self._single.get(expr, expr)
        define, variables = self._general[expr.payload]
        return substitute(define.value, {variable: expr.args[axis] - gap for axis, variable, gap in variables})
