"""Split the density into terms, and add each up over as few rows as it needs.

A term is a known weight times a function of the parameters and of some columns of data. Rows that agree in those
columns merge and their weights add. That one rule takes `log(sigma)` out of its loop, computes `lgamma` once for each
distinct count, reduces a Poisson likelihood to totals by group, and merges repeated rows.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesd.errors import InputError, Place
from bayesd.ir.algebra import factors, known_inputs, summands
from bayesd.ir.costs import cost
from bayesd.ir.expr import FALSE, ONE, TRUE, Expr
from bayesd.ir.functions import add_all, square, where
from bayesd.ir.statements import Score
from bayesd.rewrite.rows import Rows
from bayesd.rewrite.sufficient import compress_squares

FEWEST_ROWS = 12  # Below this, merging saves less than it costs.
WORTH_A_LOOP = 80  # Instructions in a term from which rows that skip it are left out rather than masked.
LARGEST_SPLIT = 2000  # Nodes.
MOST_OPENED_ROWS = 10_000_000

Loops = tuple[Expr, ...]


def merge_terms(scores: Sequence[Score]) -> list[Score]:
    merger = _Merger()
    for score in scores:
        merger.add(score)
    return merger.scores()


class _Merger:
    def __init__(self) -> None:
        self._terms: dict[tuple[Loops, Expr], dict[Expr, float]] = {((), TRUE): {}}
        self._rows: dict[tuple[Loops, Expr], Rows] = {}

    def scores(self) -> list[Score]:
        found = []
        for (loops, when), terms in self._terms.items():
            value = add_all([weight * term for term, weight in terms.items() if weight])
            if when is TRUE:
                found.append(Score(value, loops=loops))
            else:
                rows = self._table(loops, when)
                select = rows.select(np.arange(rows.count))
                found.append(Score(select(value), loops=(select.variable,)))
        return found

    def _table(self, loops: Loops, when: Expr) -> Rows:
        return self._rows.setdefault((loops, when), Rows(loops, when))

    def _keep(self, loops: Loops, when: Expr, term: Expr, weight: float = 1.0) -> None:
        terms = self._terms.setdefault((loops, when), {})
        terms[term] = terms.get(term, 0.0) + weight

    def add(self, score: Score, weight: Expr = ONE, branch: Expr = TRUE) -> None:
        """Add `weight * score.value` in the rows that take a known `branch`."""
        if branch is FALSE or not score.iterations:
            return
        for term, multiple in summands(score.value).items():
            if not multiple or term.number == 0:
                continue
            known, others = factors(term)
            known = multiple * weight * known
            inner = others[0] if len(others) == 1 and others[0].size < LARGEST_SPLIT else ONE
            if inner.op == "add":
                self.add(replace(score, value=inner), known, branch)
            elif inner.op == "where" and inner.args[0].known:
                test, yes, no = inner.args
                self.add(replace(score, value=yes), known, branch & test)
                self.add(replace(score, value=no), known, branch & ~test)
            elif (opened := _opened(score, others)) is not None:
                self.add(opened, known, branch)
            else:
                self._add_term(score, branch, known, others)

    def _add_term(self, score: Score, branch: Expr, weight: Expr, others: list[Expr]) -> None:
        rows = self._table(score.loops, score.when & branch)
        if not rows.count:
            return
        weight, others = _with_squares_factored(weight, others)
        value = math.prod(others, start=ONE)
        if not value.free:
            self._add_invariant(float(rows.column(weight).sum()), value, score.place)
        elif rows.count < FEWEST_ROWS or not (self._compress(rows, weight, others) or self._merge(rows, weight, value)):
            every = self._table(score.loops, score.when)
            if rows.count == every.count:
                branch = TRUE
            elif cost([value]) >= WORTH_A_LOOP:
                every, branch = rows, TRUE
            number = weight.number if branch is TRUE else None
            term = where(branch, weight * value, 0) if number is None else value
            self._keep(every.loops, every.when, term, 1.0 if number is None else number)

    def _add_invariant(self, weight: float, value: Expr, place: Place | None) -> None:
        if value is ONE and not math.isfinite(weight):
            raise InputError(
                f"The data make this statement's log density {weight}, whatever the parameters are. Look for a value"
                " that the distribution rules out, the log of zero or a division by zero.",
                place,
            )
        self._keep((), TRUE, value, weight)

    def _compress(self, rows: Rows, weight: Expr, others: list[Expr]) -> bool:
        smaller = compress_squares(rows, weight, others)
        for score in smaller or ():
            self.add(score)
        return smaller is not None

    def _merge(self, rows: Rows, weight: Expr, value: Expr) -> bool:
        grouping = rows.grouped(known_inputs(value))
        if grouping is not None:
            select = rows.select(grouping.first)
            self._keep(
                (select.variable,),
                TRUE,
                select.column(np.bincount(grouping.group, rows.column(weight))) * select(value),
            )
        return grouping is not None


def _opened(score: Score, others: list[Expr]) -> Score | None:
    """A sum becomes a loop of the statement, unless it is a row's dot product, which other terms share."""
    sums = [factor for factor in others if factor.op == "sum"]
    rest = math.prod((factor for factor in others if factor.op != "sum"), start=ONE)
    if len(sums) != 1 or rest.free or rest.size > LARGEST_SPLIT:
        return None
    body, variable = sums[0].args
    opened = replace(score, value=rest * body, loops=(*score.loops, variable))
    is_dot_product = bool(score.loops) and body.op == "mul"
    return None if variable in score.loops or is_dot_product or opened.iterations > MOST_OPENED_ROWS else opened


def _with_squares_factored(weight: Expr, others: list[Expr]) -> tuple[Expr, list[Expr]]:
    """(y / s)^2 has the known factor y^2."""
    remaining = []
    for factor in others:
        known, inside = factors(factor.args[0]) if factor.op == "square" else (ONE, [])
        if known.free:
            weight, factor = weight * square(known), square(math.prod(inside, start=ONE))
        remaining.append(factor)
    return weight, remaining
