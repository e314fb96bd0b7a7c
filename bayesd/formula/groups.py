"""Group terms. An effect is found by its row's label, so no matrix of rows by groups is ever made."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from bayesd.arrays import Integers
from bayesd.errors import InputError, LimitError
from bayesd.formula.computing import categories
from bayesd.formula.design import design
from bayesd.formula.frame import Frame, label
from bayesd.formula.parsing import brms_name, identity, spell
from bayesd.formula.priors import of_correlations
from bayesd.formula.program import Program, joined, written
from bayesd.formula.spec import PredictionOptions
from bayesd.formula.terms import GroupTerm, Term

MOST_CORRELATED = 30


def combinations_in(variables: Term, frame: Frame) -> tuple[list[tuple[str, ...]], Integers]:
    """The distinct combinations of levels, and each row's."""
    factors = [categories(variable, frame) for variable in variables]
    codes, firsts = np.zeros(frame.rows, np.int64), np.zeros(1, np.int64)
    for factor in factors:
        _, firsts, codes = np.unique(codes * len(factor.levels) + factor.codes, return_index=True, return_inverse=True)
    return [tuple(factor.levels[factor.codes[row]] for factor in factors) for row in firsts], codes


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) < 1e15 and label(float(text)) == text
    except ValueError:
        return False


class Grouping:
    """A grouping column, or an interaction of several, with the label that the program has for each group."""

    def __init__(self, variables: Term, program: Program) -> None:
        self.variables, self.title = variables, ":".join(map(spell, variables))
        self.name = brms_name(self.title)
        groups = combinations_in(variables, program.frame)[0]
        texts, taken = ["_".join(group) for group in groups], Counter[str]()
        self._numeric = all(map(_is_number, texts))
        self._labels: dict[tuple[str, ...], Any] = {}
        for group, text in zip(groups, texts, strict=True):
            while taken[text]:  # As a_b with c, and a with b_c.
                text += "_"
            taken[text] += 1
            self._labels[group] = float(text) if self._numeric else text
        self.index = program.data(self.name, self.labels, self.title)
        self.switch = program.data(f"use_{self.name}", lambda _: 1.0)

    def labels(self, frame: Frame, options: PredictionOptions | None = None, seed: int = 0) -> Any:
        groups, codes = combinations_in(self.variables, frame)
        labels, fitted = dict(self._labels), list(self._labels.values())
        rng, last = np.random.default_rng(seed), max(fitted)
        for k, group in enumerate((group for group in groups if group not in self._labels), 1):
            if options is None or not options.allow_new_levels:
                raise InputError(
                    f"`{self.title}` had no group `{'_'.join(group)}` in the fit. To predict for new groups, set"
                    " `options.allow_new_levels`; to leave group effects out, set `options.group_effects` to false.",
                    field="data",
                )
            fresh = last + k if self._numeric else f"{last}_{k}"
            labels[group] = fitted[rng.integers(len(fitted))] if options.sample_new_levels == "old_levels" else fresh
        return np.array([labels[group] for group in groups], np.float64 if self._numeric else object)[codes]


@dataclass(frozen=True)
class _Coefficient:
    parameter: str  # Whose predictor it is in. Empty for the mean.
    name: str
    array: str  # The `r_` that holds it.

    @property
    def title(self) -> str:
        return joined(self.parameter, self.name)


@dataclass
class _Block:
    """Coefficients that share one correlation matrix, or have none."""

    grouping: Grouping
    correlated: bool
    coefficients: list[_Coefficient] = field(default_factory=list)

    @property
    def is_joint(self) -> bool:
        return self.correlated and len(self.coefficients) > 1


class Groups:
    """Collects the group terms of every predictor, since an `|ID|` joins terms across formulas."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.groupings: dict[tuple[str, ...], Grouping] = {}
        self._blocks: dict[Hashable, _Block] = {}
        self._arrays: dict[tuple[Grouping, str], str] = {}
        self._keys: dict[tuple[str, str], str] = {}  # By array and name: which column it multiplies.

    def add(self, term: GroupTerm, parameter: str) -> str:
        """What the term adds to its predictor."""
        program, key = self._program, tuple(map(identity, term.grouping))
        if key not in self.groupings:
            self.groupings[key] = Grouping(term.grouping, program)
        grouping = self.groupings[key]
        if (grouping, parameter) not in self._arrays:
            self._arrays[grouping, parameter] = program.claim(f"r_{grouping.name}" + f"__{parameter}" * bool(parameter))
        array = self._arrays[grouping, parameter]
        shared = len(self._blocks) if term.label is None else (key, term.label)
        block = self._blocks.setdefault(shared, _Block(grouping, term.correlated))
        if block.correlated != term.correlated:
            raise InputError(f"The terms that share `{term.label}` must all be correlated.", term.grouping[0].place)
        columns, parts = design(term.coefficients.population, term.coefficients.intercept, program.frame), []
        for column in [None] * term.coefficients.intercept + [*columns]:
            name, values = (column.name or "column", column.key) if column else ("Intercept", "")
            while (array, name) in self._keys:
                if self._keys[array, name] == values:
                    raise InputError(
                        f"`{name}` varies by `{grouping.title}` in two terms. Write `(0 + x | g)` for a slope alone.",
                        term.grouping[0].place,
                    )
                name += "_"
            self._keys[array, name] = values
            block.coefficients.append(_Coefficient(parameter, name, array))
            effect = f'{written(array)}[{grouping.index}, "{name}"]'
            parts.append(f"{effect} * {program.column(column, grouping.title)}" if column else effect)
        return f"{grouping.switch} * " + (f"({' + '.join(parts)})" if parts[1:] else parts[0])

    def write(self) -> None:
        blocks = list(self._blocks.values())
        writers = Counter(array for block in blocks for array in {c.array for c in block.coefficients})
        deviations = [[self._deviation(block.grouping, c) for c in block.coefficients] for block in blocks]
        for block, sds in zip(blocks, deviations, strict=True):
            if block.is_joint:
                self._write_joint(
                    block, sds, direct=sum(writers[a] for a in {c.array for c in block.coefficients}) == 1
                )
                continue
            for coefficient, sd in zip(block.coefficients, sds, strict=True):
                self._program.effects.append(f"{_left(block, coefficient)} ~ normal(0, {sd})")

    def _deviation(self, grouping: Grouping, coefficient: _Coefficient) -> str:
        stem, parameter = f"sd_{grouping.name}", coefficient.parameter
        classes = [f"{stem}__{parameter}", stem, f"sd_{parameter}"] if parameter else [stem]
        return self._program.deviation(f"{stem}__{coefficient.title}", [*classes, "sd"])

    def _write_joint(self, block: _Block, sds: Sequence[str], direct: bool) -> None:
        """Into its `r_` if it has one to itself, and else into an array from which they take their columns."""
        program, group, size = self._program, block.grouping.name, len(block.coefficients)
        if size > MOST_CORRELATED:
            raise LimitError(f"{size} effects of `{group}` are correlated, past the limit of {MOST_CORRELATED}.")
        # A labelled axis is in sorted order.
        order = sorted(range(size), key=lambda k: block.coefficients[k].name) if direct else list(range(size))
        pairs = list(combinations(range(size), 2))
        titles = [coefficient.title for coefficient in block.coefficients]
        names = [program.claim(f"cor_{group}__{titles[i]}__{titles[j]}") for i, j in pairs]
        root = written(name := program.claim(f"L_{group}", shown=False))
        keys = [name, *names * (size == 2), f"cor_{group}", "cor"]
        program.prior(root, keys, f"lkj_cholesky({size}, 1)", of_correlations(size))
        for name, (i, j) in zip(names, pairs, strict=True):
            program.derived.append(f"{written(name)} = dot({root}[{order.index(i) + 1}], {root}[{order.index(j) + 1}])")
        source = f"multi_normal(rep(0, {size}), chol=diag([{', '.join(sds[k] for k in order)}]) @ {root})"
        levels = f"levels({block.grouping.index})"
        if direct:
            labels = ", ".join(f'"{block.coefficients[k].name}"' for k in order)
            program.effects.append(f"{written(block.coefficients[0].array)}[{levels}, levels([{labels}])] ~ {source}")
            return
        joint = written(program.claim(f"u_{group}", shown=False))
        program.effects.append(f"{joint}[{levels}, 1:{size}] ~ {source}")
        program.effects += [f"{_left(block, c)} = {joint}[:, {k}]" for k, c in enumerate(block.coefficients, 1)]


def _left(block: _Block, coefficient: _Coefficient) -> str:
    return f'{written(coefficient.array)}[levels({block.grouping.index}), "{coefficient.name}"]'
