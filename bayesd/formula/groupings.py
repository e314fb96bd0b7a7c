"""The groups of a group term: their labels, each row's, and the data by which a program finds them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.errors import InputError
from bayesd.formula.computing import categories, numbers
from bayesd.formula.frame import Frame, label
from bayesd.formula.membership import Membership
from bayesd.formula.parsing import brms_name, spell
from bayesd.formula.program import Program
from bayesd.formula.relatedness import principal_root, read_covariance
from bayesd.formula.spec import PredictionOptions
from bayesd.formula.terms import Term
from bayesd.language.syntax import Node

MOST_STRATA = 30

Group = tuple[str, ...]  # A level of each of the grouping's columns.


def combinations_in(variables: Term, frame: Frame) -> tuple[list[Group], Integers]:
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


def _labelled(groups: Sequence[Group]) -> dict[Group, Any]:
    """The label that the program has for each: all numbers, or else all text."""
    texts, taken, labels = ["_".join(group) for group in groups], Counter[str](), dict[Group, Any]()
    numeric = all(map(_is_number, texts))
    for group, text in zip(groups, texts, strict=True):
        while taken[text]:  # As a_b with c, and a with b_c.
            text += "_"
        taken[text] += 1
        labels[group] = float(text) if numeric else text
    return labels


class Grouping:
    """An array over its groups has them in the sorted order of their labels."""

    def __init__(self, membership: Membership, program: Program, given: Mapping[str, object]) -> None:
        self.membership, self.title, frame = membership, membership.title, program.frame
        self.name = brms_name(self.title)
        self._labels = _labelled(self._related(frame) if membership.covariance else self._groups(frame)[0])
        self._numeric = isinstance(next(iter(self._labels.values())), float)
        self._index = program.data(self.name, lambda rows: self._placed(rows, self._labels), self.title)
        self.switch = program.data(f"use_{self.name}", lambda _: 1.0)
        self.levels = f"levels({self._index})"
        self._weights = self.root = self.stratum = ""
        self.strata = [""]  # What each level of `by` adds to the name of a coefficient.
        self._stratum_of: dict[Group, int] = {}
        if len(membership.members) > 1:
            self._weights = program.data(f"weights_{self.name}", self._shares, self.title)
        if membership.covariance:
            self._relate(membership.covariance, given, program)
        if membership.by:
            self._stratify(membership.by, program)

    def effect(self, array: str, coefficient: str) -> str:
        """Of each row."""
        if not self._weights:
            return f'{array}[{self._index}, "{coefficient}"]'
        members = range(1, len(self.membership.members) + 1)
        terms = (f'{self._weights}[:, {k}] * {array}[{self._index}[:, {k}], "{coefficient}"]' for k in members)
        return f"({' + '.join(terms)})"

    def new_data(self, frame: Frame, options: PredictionOptions, seed: int) -> dict[str, Any]:
        """Those of its data that depend on which groups the new rows hold."""
        labels, fitted = dict(self._labels), list(self._labels.values())
        rng, last = np.random.default_rng(seed), max(fitted)
        unseen = [group for group in self._groups(frame)[0] if group not in labels]
        if unseen and (matrix := self.membership.covariance):
            message = f"`{'_'.join(unseen[0])}` has no row in `{matrix}`. Fit again with it there and in `levels`."
            raise InputError(message, field="data")
        if unseen and not options.allow_new_levels:
            raise InputError(
                f"`{self.title}` had no group `{'_'.join(unseen[0])}` in the fit. To predict for new groups, set"
                " `options.allow_new_levels`; to leave group effects out, set `options.group_effects` to false.",
                field="data",
            )
        by = self.membership.by
        strata = (self._strata_in(by, frame) if by and unseen else {}) | self._stratum_of
        for k, group in enumerate(unseen, 1):
            if options.sample_new_levels == "old_levels":
                peers = [own for old, own in self._labels.items() if strata[old] == strata[group]] if by else fitted
                labels[group] = peers[rng.integers(len(peers))]
            else:
                labels[group] = last + k if self._numeric else f"{last}_{k}"
        found = {self._index: self._placed(frame, labels)}
        return found | {self.stratum: _in_order(strata, labels)} if by else found

    def _groups(self, frame: Frame) -> tuple[list[Group], Integers]:
        """The distinct groups, and the number among them of each (row, member)."""
        number, codes = dict[Group, int](), []
        for member in self.membership.members:
            groups, own = combinations_in(member, frame)
            codes.append(np.array([number.setdefault(group, len(number)) for group in groups])[own])
        return list(number), np.column_stack(codes)

    def _placed(self, frame: Frame, labels: Mapping[Group, Any]) -> Any:
        groups, codes = self._groups(frame)
        found = np.array([labels[group] for group in groups], np.float64 if self._numeric else object)[codes]
        return found if codes.shape[1] > 1 else found[:, 0]

    def _shares(self, frame: Frame) -> Floats:
        nodes, count = self.membership.weights, len(self.membership.members)
        if not nodes:
            return np.full((frame.rows, count), 1 / count)
        weights = np.column_stack([numbers(node, frame) for node in nodes])
        if not self.membership.scaled:
            return weights
        for node, own in zip(nodes, weights.T, strict=True):
            frame.insist(own >= 0, spell(node), "must be 0 or more, unless `mm` has `scale = FALSE`", own)
        total = weights.sum(axis=1)
        frame.insist(total > 0, "+".join(map(spell, nodes)), "must be above 0", total)
        return np.asarray(weights / total[:, None])

    def _related(self, frame: Frame) -> list[Group]:
        """The groups of the covariance matrix. JSON cannot name its rows, and a wrong guess would go unnoticed."""
        column = spell(self.membership.members[0][0])
        if column not in frame.declared:
            message = f"List the groups of `{column}` in `levels`, in the order of the rows of `cov`."
            raise InputError(message, field=f"model.levels.{column}")
        listed: list[Group] = [(level,) for level in frame.declared[column]]
        for (level,) in sorted(set(self._groups(frame)[0]) - set(listed)):
            raise InputError(f"The levels of `{column}` lack the group `{level}`.", field=f"model.levels.{column}")
        return listed

    def _relate(self, name: str, given: Mapping[str, object], program: Program) -> None:
        labels = list(self._labels.values())
        order = sorted(range(len(labels)), key=labels.__getitem__)
        root = principal_root(read_covariance(name, given, labels)[np.ix_(order, order)])
        self.root = program.data(f"root_{brms_name(name)}", lambda _: root)
        self.levels = f"levels({program.data(f'all_{self.name}', lambda _: labels)})"

    def _stratify(self, by: Node, program: Program) -> None:
        levels = program.frame.settled(("by", self.title), spell(by), categories(by, program.frame)).levels
        if len(levels) > MOST_STRATA:
            raise InputError(f"`{spell(by)}` has more than {MOST_STRATA} levels, the most for `by`.", by.place)
        self.strata = [f":{brms_name(spell(by) + level)}" for level in levels]
        self._stratum_of = self._strata_in(by, program.frame)
        self.stratum = program.data(f"stratum_{self.name}", lambda _: _in_order(self._stratum_of, self._labels))

    def _strata_in(self, by: Node, frame: Frame) -> dict[Group, int]:
        """Each group's level of `by`, counted from 1."""
        groups, codes = self._groups(frame)
        strata = frame.settled(("by", self.title), spell(by), categories(by, frame)).codes
        of_group = strata[np.unique(codes[:, 0], return_index=True)[1]]
        if (mixed := of_group[codes[:, 0]] != strata).any():
            group = "_".join(groups[codes[mixed.argmax(), 0]])
            message = f"The group `{group}` of `{self.title}` has several levels of `{spell(by)}`, and `by` needs one."
            raise InputError(message, field="data")
        return dict(zip(groups, (of_group + 1).tolist(), strict=True))


def _in_order(strata: Mapping[Group, int], labels: Mapping[Group, Any]) -> Floats:
    by_label = {own: strata[group] for group, own in labels.items()}
    return np.array([by_label[own] for own in sorted(by_label)], np.float64)
