"""Sufficient statistics for Gaussian likelihoods.

A weighted sum of squares of expressions that are linear in a few parts, sum_i w_i (a_i . parts + c_i)^2, depends on
the data only through the triangular factor of [a c]. So each group of rows that share their parts shrinks to as many
rows as it has columns. QR, unlike the normal equations, keeps its digits when a predictor is a raw timestamp.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesd import limits
from bayesd.arrays import Floats, Integers
from bayesd.ir.algebra import factors, known_inputs, linear_form
from bayesd.ir.expr import ONE, Expr, data, extent, node
from bayesd.ir.functions import add_all, square
from bayesd.ir.statements import Score
from bayesd.rewrite.rows import Grouping, Rows


class _Part(NamedTuple):
    """coefficient * value, summed over `inner` if there is one, as in `X @ b`."""

    value: Expr
    coefficient: Expr
    inner: tuple[Expr, ...] = ()

    @property
    def width(self) -> int:
        return math.prod(map(extent, self.inner))

    @property
    def closed(self) -> Expr:
        return node("sum", (self.value, *self.inner)) if self.inner else self.value


def _parts(residual: Expr) -> list[_Part]:
    """Those that differ between groups come first and the constant last, so the factor's later rows have no others."""
    parts = []
    for value, coefficient in linear_form(residual).items():
        if value.op == "sum" and value.args[1].args[0].op == "const":
            body, variable = value.args
            parts += [_Part(v, coefficient * c, (variable,)) for v, c in linear_form(body).items()]
        else:
            parts.append(_Part(value, coefficient))
    return sorted(parts, key=lambda part: (not part.closed.free, part.value is ONE))


def compress_squares(rows: Rows, weight: Expr, others: Sequence[Expr]) -> list[Score] | None:
    """Fewer rows with the same total as `weight * prod(others)`, if that is a sum of such squares."""
    found = _residual(others)
    if found is None:
        return None
    residual, scale, multiplier = found
    parts = _parts(residual)
    width = sum(part.width for part in parts)
    keys = dict.fromkeys(key for expr in (multiplier, *(part.closed for part in parts)) for key in known_inputs(expr))
    grouping = rows.grouped(list(keys)) if 0 < width * rows.count <= limits.ELEMENTS else None
    if grouping is None or 1.5 * np.minimum(np.bincount(grouping.group), width).sum() > rows.count:
        return None
    weights = rows.column(weight * square(scale))
    table = np.concatenate([rows.columns(part.coefficient, part.inner) for part in parts]) * np.sqrt(np.abs(weights))
    if not (weights <= 0).all() or not np.isfinite(table).all():
        return None
    factor, group, depth = _triangular_factors(table.T, grouping)
    varying = sum(part.width for part in parts if part.closed.free)
    scores = []
    for chosen, skipped in ((depth < varying, 0), (depth >= varying, varying)):
        chosen &= factor.any(axis=1)
        if chosen.any():
            select = rows.select(grouping.first[group[chosen]])
            terms, column = [], 0
            for part in parts:
                block, column = factor[chosen, column : column + part.width], column + part.width
                if column > skipped:
                    coefficient = data("factor", block if part.inner else block[:, 0])[(select.variable, *part.inner)]
                    terms.append(part._replace(value=coefficient * select(part.value)).closed)
            scores.append(Score(-select(multiplier) * square(add_all(terms)), loops=(select.variable,)))
    return scores


def _residual(others: Sequence[Expr]) -> tuple[Expr, Expr, Expr] | None:
    """(residual, scale, multiplier), where the product is multiplier * (scale * residual)^2 and the scale is known."""
    for k, factor in enumerate(others):
        if factor.op != "square" or not factor.free:
            continue
        scale, inside = factors(factor.args[0])
        sums = [j for j, part in enumerate(inside) if part.op == "add" and part.free]
        if sums:
            rest = [*others[:k], *others[k + 1 :], *(square(part) for j, part in enumerate(inside) if j != sums[0])]
            return inside[sums[0]], scale, math.prod(rest, start=ONE)
    return None


def _r(tables: Floats) -> Floats:
    return np.asarray(np.linalg.qr(tables, mode="r"))


def _triangular_factors(table: Floats, grouping: Grouping) -> tuple[Floats, Integers, Integers]:
    """The rows of every group's R, with the group of each and its number within that R."""
    if grouping.first.size == 1:
        factor = _r(table)
        return factor, np.zeros(len(factor), np.int64), np.arange(len(factor))
    sizes, order = np.bincount(grouping.group), np.argsort(grouping.group, kind="stable")
    starts, heights = np.cumsum(sizes) - sizes, 2 ** np.ceil(np.log2(sizes)).astype(np.int64)
    found = []
    for height in np.unique(heights):  # Groups of about one size are padded with zeros and factored in one call.
        groups, steps = np.flatnonzero(heights == height), np.arange(height)
        taken = order[np.minimum(starts[groups, None] + steps, len(order) - 1)]
        stack = _r(table[taken] * (steps < sizes[groups, None])[..., None])
        depth = stack.shape[1]
        found.append(
            (stack.reshape(-1, table.shape[1]), np.repeat(groups, depth), np.tile(np.arange(depth), groups.size))
        )
    factor, group, depths = map(np.concatenate, zip(*found, strict=True))
    return factor, group, depths
