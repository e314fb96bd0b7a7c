"""Terms -> the columns of a design matrix, coded and named as R codes and names them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from bayesd.arrays import Floats
from bayesd.errors import InputError, LimitError
from bayesd.formula.computing import Basis, categories, is_categorical, numbers, orthonormal_polynomials, value
from bayesd.formula.frame import Factor, Frame
from bayesd.formula.parsing import brms_name, identity, spell
from bayesd.formula.terms import Term
from bayesd.language.syntax import Node

MOST_COLUMNS = 1000
MOST_VALUES = 50_000_000

Recipe = Callable[[Frame], Floats]


@dataclass(frozen=True)
class Column:
    name: str
    key: str  # The same for columns that hold the same values.
    values: Recipe


def check_size(title: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_VALUES:
        raise LimitError(
            f"`{title}` takes the design to {columns:,} columns of {rows:,} rows, past the limit of {MOST_COLUMNS:,}"
            f" columns or {MOST_VALUES:,} values. A factor with many levels belongs in a group term, `(1 | g)`;"
            " and a column of numbers that holds some text is read as a factor."
        )


def factor(node: Node, frame: Frame) -> Factor:
    return frame.settled(identity(node), spell(node), categories(node, frame))


def design(terms: Sequence[Term], intercept: bool, frame: Frame) -> list[Column]:
    """All but the intercept. A factor gets every level in a term whose margin without it is not in the model."""
    present = {frozenset(map(identity, term)) for term in terms} | ({frozenset[str]()} if intercept else set())
    columns: list[Column] = []
    for term in terms:
        own, parts = frozenset(map(identity, term)), []
        for variable in term:
            parts.append(coded(variable, frame, every_level=own - {identity(variable)} not in present))
            if len(term) == 1 and is_categorical(variable, frame):
                present.add(frozenset())  # The levels of the first factor add up to an intercept.
        check_size(":".join(map(spell, term)), frame.rows, len(columns) + math.prod(map(len, parts)))
        columns += interactions(parts)
    return columns


def interactions(parts: Sequence[Sequence[Column]]) -> list[Column]:
    """The first variable changes fastest."""
    choices = [chosen[::-1] for chosen in product(*parts[::-1])]
    return [
        Column(":".join(c.name for c in chosen), ":".join(c.key for c in chosen), partial(_product, chosen))
        for chosen in choices
    ]


def _product(columns: Sequence[Column], frame: Frame) -> Floats:
    return math.prod((column.values(frame) for column in columns), start=np.ones(frame.rows))


def coded(node: Node, frame: Frame, every_level: bool) -> list[Column]:
    name, key = brms_name(spell(node)), identity(node)
    if is_categorical(node, frame):
        fitted = factor(node, frame)
        check_size(spell(node), frame.rows, len(fitted.levels))
        if len(fitted.levels) < 2:
            raise InputError(
                f"`{spell(node)}` has one level, `{fitted.levels[0]}`, and a factor needs two.", node.place
            )
        endings, table = (fitted.levels, np.eye(len(fitted.levels))) if every_level else _contrasts(fitted, node)

        def level(k: int, rows: Frame) -> Floats:
            return table[:, k].take(rows.once(("factor", key), lambda: factor(node, rows).codes))

        return [
            Column(name + brms_name(end), f"{key}{every_level}{k}", partial(level, k)) for k, end in enumerate(endings)
        ]
    if isinstance(basis := value(node, frame), Basis):
        return [Column(name + end, key + end, partial(_of_basis, node, k)) for k, end in enumerate(basis.endings)]
    return [Column(name, key, partial(numbers, node))]


def _of_basis(node: Node, k: int, frame: Frame) -> Floats:
    basis = frame.once(identity(node), lambda: value(node, frame))
    assert isinstance(basis, Basis)
    frame.insist(np.isfinite(basis.columns[:, k]), spell(node), "must be a finite number", basis.columns[:, k])
    return basis.columns[:, k]


def _contrasts(fitted: Factor, node: Node) -> tuple[Sequence[str], Floats]:
    """The endings of the columns' names, and each level's row."""
    count = len(fitted.levels)
    numbered = [str(k) for k in range(1, count)]
    if fitted.contrast == "sum":
        return numbered, np.vstack([np.eye(count - 1), -np.ones(count - 1)])
    if fitted.contrast == "helmert":
        return numbered, np.eye(count, count - 1, -1) * np.arange(1, count) - np.triu(np.ones((count, count - 1)))
    if fitted.contrast == "poly":
        if count > 20:
            raise InputError(f"`{spell(node)}` has too many levels for polynomial contrasts. Try `mo`.", node.place)
        steps = np.arange(count, dtype=np.float64)
        endings = [".L", ".Q", ".C", *(f"^{k}" for k in numbered[3:])][: count - 1]
        return endings, orthonormal_polynomials(steps, count - 1)(steps)
    return fitted.levels[1:], np.eye(count)[:, 1:]
