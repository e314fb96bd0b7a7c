"""Group terms. An effect is found by its row's label, so no matrix of rows by groups is ever made."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from bayesd.errors import InputError, LimitError
from bayesd.formula.design import design
from bayesd.formula.groupings import Grouping
from bayesd.formula.membership import Membership
from bayesd.formula.priors import of_correlations
from bayesd.formula.program import Program, joined, written
from bayesd.formula.terms import GroupTerm

MOST_CORRELATED = 30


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

    def __init__(self, program: Program, given: Mapping[str, object]) -> None:
        self._program, self._given = program, given
        self.groupings: dict[Hashable, Grouping] = {}
        self._blocks: dict[Hashable, _Block] = {}
        self._arrays: dict[tuple[Grouping, str], str] = {}
        self._keys: dict[tuple[str, str], str] = {}  # By array and name: which column it multiplies.

    def add(self, term: GroupTerm, parameter: str) -> str:
        """What the term adds to its predictor."""
        program, grouping, place = self._program, self._grouping(term.membership), term.membership.variables[0].place
        if (grouping, parameter) not in self._arrays:
            self._arrays[grouping, parameter] = program.claim(f"r_{grouping.name}" + f"__{parameter}" * bool(parameter))
        array = self._arrays[grouping, parameter]
        shared = len(self._blocks) if term.label is None else (grouping, term.label)
        block = self._blocks.setdefault(shared, _Block(grouping, term.correlated))
        if block.correlated != term.correlated:
            raise InputError(f"The terms that share `{term.label}` must all be correlated.", place)
        columns, parts = design(term.coefficients.population, term.coefficients.intercept, program.frame), []
        for column in [None] * term.coefficients.intercept + [*columns]:
            name, values = (column.name or "column", column.key) if column else ("Intercept", "")
            while (array, name) in self._keys:
                if self._keys[array, name] == values:
                    raise InputError(
                        f"`{name}` varies by `{grouping.title}` in two terms. Write `(0 + x | g)` for a slope alone.",
                        place,
                    )
                name += "_"
            self._keys[array, name] = values
            block.coefficients.append(_Coefficient(parameter, name, array))
            effect = grouping.effect(written(array), name)
            parts.append(f"{effect} * {program.column(column, grouping.title)}" if column else effect)
        return f"{grouping.switch} * " + (f"({' + '.join(parts)})" if parts[1:] else parts[0])

    def _grouping(self, membership: Membership) -> Grouping:
        if membership.key not in self.groupings:
            self.groupings[membership.key] = Grouping(membership, self._program, self._given)
        grouping = self.groupings[membership.key]
        if grouping.membership.options != membership.options:
            raise InputError(
                f"The terms of `{grouping.title}` differ in `by`, `cov` or `weights`. For two kinds of effect, group"
                " one by a copy of the column.",
                membership.variables[0].place,
            )
        return grouping

    def write(self) -> None:
        blocks = list(self._blocks.values())
        writers = Counter(array for block in blocks for array in {c.array for c in block.coefficients})
        deviations = [[self._deviations(block.grouping, c) for c in block.coefficients] for block in blocks]
        for block, sds in zip(blocks, deviations, strict=True):
            if block.is_joint:
                alone = sum(writers[array] for array in {c.array for c in block.coefficients}) == 1
                self._write_joint(block, sds, direct=alone and not (block.grouping.root or block.grouping.stratum))
                continue
            for coefficient, own in zip(block.coefficients, sds, strict=True):
                self._write_single(block.grouping, coefficient, own)

    def _deviations(self, grouping: Grouping, coefficient: _Coefficient) -> list[str]:
        """One for each stratum."""
        stem, parameter = f"sd_{grouping.name}", coefficient.parameter
        name = f"{stem}__{coefficient.title}"
        classes = [f"{stem}__{parameter}", stem, f"sd_{parameter}"] if parameter else [stem]
        classes = [name] * bool(grouping.stratum) + [*classes, "sd"]
        return [self._program.deviation(name + stratum, classes) for stratum in grouping.strata]

    def _write_single(self, grouping: Grouping, coefficient: _Coefficient, sds: Sequence[str]) -> None:
        program, left = self._program, _left(grouping, coefficient)
        sd = f"[{', '.join(sds)}][{grouping.stratum}]" if grouping.stratum else sds[0]
        if not grouping.root:
            program.effects.append(f"{left} ~ normal(0, {sd})")
            return
        free = written(program.claim(f"u_{grouping.name}", shown=False))
        program.effects += [f"{free}[1:cols({grouping.root})] ~ normal(0, {sd})", f"{left} = {grouping.root} @ {free}"]

    def _write_joint(self, block: _Block, sds: Sequence[Sequence[str]], direct: bool) -> None:
        """Into its `r_` if it has one to itself, and else into an array from which they take their columns."""
        program, grouping, size = self._program, block.grouping, len(block.coefficients)
        if size > MOST_CORRELATED:
            message = f"{size} effects of `{grouping.name}` are correlated, past the limit of {MOST_CORRELATED}."
            raise LimitError(message)
        # A labelled axis is in sorted order.
        order = sorted(range(size), key=lambda k: block.coefficients[k].name) if direct else list(range(size))
        roots = [
            f"diag([{', '.join(sds[k][s] for k in order)}]) @ {self._correlations(block, order, stratum)}"
            for s, stratum in enumerate(grouping.strata)
        ]
        normal = f"multi_normal(rep(0, {size}), chol="
        if direct:
            labels = ", ".join(f'"{block.coefficients[k].name}"' for k in order)
            left = f"{written(block.coefficients[0].array)}[{grouping.levels}, levels([{labels}])]"
            program.effects.append(f"{left} ~ {normal}{roots[0]})")
            return
        joint = written(program.claim(f"u_{grouping.name}", shown=False))
        if grouping.stratum:
            stack, own = (program.local(f"{wish}_{grouping.name}", (wish, joint)) for wish in ("roots", "own"))
            group = program.local("group")
            program.effects += [
                f"{stack} = [{', '.join(roots)}]",
                f"{own}[{grouping.levels}] = {grouping.stratum}",
                f"for {group} in {grouping.levels} {{ {joint}[{group}, 1:{size}] ~ {normal}{stack}[{own}[{group}]]) }}",
            ]
        else:
            rows = f"1:cols({grouping.root})" if grouping.root else grouping.levels
            program.effects.append(f"{joint}[{rows}, 1:{size}] ~ {normal}{roots[0]})")
        mixing = f"{grouping.root} @ " * bool(grouping.root)
        for k, coefficient in enumerate(block.coefficients, 1):
            program.effects.append(f"{_left(grouping, coefficient)} = {mixing}{joint}[:, {k}]")

    def _correlations(self, block: _Block, order: Sequence[int], stratum: str) -> str:
        """The name of their Cholesky factor."""
        program, group, size = self._program, block.grouping.name, len(order)
        pairs = list(combinations(range(size), 2))
        titles = [coefficient.title + stratum for coefficient in block.coefficients]
        names = [program.claim(f"cor_{group}__{titles[i]}__{titles[j]}") for i, j in pairs]
        root = written(name := program.claim(f"L_{group}{stratum}", shown=False))
        keys = [name, *names * (size == 2), f"cor_{group}", "cor"]
        program.prior(root, keys, f"lkj_cholesky({size}, 1)", of_correlations(size))
        for name, (i, j) in zip(names, pairs, strict=True):
            program.derived.append(f"{written(name)} = dot({root}[{order.index(i) + 1}], {root}[{order.index(j) + 1}])")
        return root


def _left(grouping: Grouping, coefficient: _Coefficient) -> str:
    return f'{written(coefficient.array)}[{grouping.levels}, "{coefficient.name}"]'
