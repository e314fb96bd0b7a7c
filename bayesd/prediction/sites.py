"""A program built again for simulation: each `~` statement, and which of its events already have values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Flags, Integers
from bayesd.distributions import Distribution
from bayesd.errors import InputError, Place
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import FALSE, TRUE, Array, Expr, data
from bayesd.ir.functions import equal, where
from bayesd.ir.statements import Draw, Drawable
from bayesd.ir.tensor import Tensor
from bayesd.language import syntax
from bayesd.language.build import Builder
from bayesd.language.checks import Loops
from bayesd.language.expressions import Translator
from bayesd.language.scope import Scope
from bayesd.language.variables import Variable
from bayesd.prediction.changes import shared_elements
from bayesd.prediction.conditional import ConditionalNormal
from bayesd.prediction.outline import Body


class Inherited(NamedTuple):
    """Elements of an array that keep the draws which they had in the fit."""

    fitted: Array
    ours: Integers | slice  # Offsets in the fitted array.
    theirs: Integers | slice


@dataclass(frozen=True)
class Site:
    """The events of one `~` statement that are alike in having all, none or some of their values."""

    name: str
    loops: Loops
    when: Expr
    position: Tensor  # Of one event, as loads from a stand-in for the variable.
    source: Drawable
    simulated: bool  # Otherwise the events have values, and `source` draws their replicates.
    place: Place

    def draw(self, array: Array) -> Draw:
        element, event = self.position.general()
        return Draw(array[element.args], event, self.source, loops=self.loops, when=self.when, place=self.place)


class Simulator(Builder):
    """It checks a `~` statement only where that is drawn from: a prior need not make sense of the new data."""

    def __init__(
        self, body: Body, translator: Translator, fitted: dict[str, tuple[Variable, Flags]], replicated: Collection[str]
    ) -> None:
        """`fitted` holds the variables that keep draws, with the elements that have them."""
        super().__init__(body, translator)
        self._fitted, self._replicated = fitted, replicated
        self.sites: list[Site] = []
        self.inherited: dict[Array, Inherited] = {}
        self.present: dict[str, Flags] = {}  # The elements that are not simulated.

    def _presence(self, variable: Variable) -> Flags:
        if variable.name not in self.present:
            given = variable.given.values if variable.given else None
            present = np.zeros(variable.array.size, np.bool_) if given is None else ~np.isnan(given).ravel()
            if variable.name in self._fitted:
                old, drawn = self._fitted[variable.name]
                ours, theirs = shared_elements(old, variable)
                kept = drawn[ours] & ~present[theirs]
                present[theirs[kept]] = True
                if kept.any():
                    self.inherited[variable.array] = Inherited(old.array, ours[kept], theirs[kept])
            self.present[variable.name] = present.reshape(variable.array.shape)
        return self.present[variable.name]

    def _add_random(self, statement: syntax.Statement, scope: Scope) -> None:
        name, variable = statement.name, self.translator.variables[statement.name]
        present = self._presence(variable)
        if present.all() and name not in self._replicated:
            return
        batch, event, source = self._instance(statement, scope)
        loops = self.translator.loops(scope) + batch

        def part(array: Array) -> Tensor:
            return self._target(variable, array, statement, scope).part(*batch)

        has = part(data("present", present))
        count, size = has.reduce(), has.map(lambda _: TRUE).reduce()
        complete = equal(count, size) if name in self._replicated else FALSE
        partly = (count > 0) & (count < size) if event.rank else FALSE
        for when in dict.fromkeys([equal(count, 0), partly, complete]):
            if when is FALSE or not Frame().instances(loops, when).shape[0]:
                continue
            self._check_source(name, source, loops, when)
            drawn: Drawable = source.replicating(event) if when is complete else source
            if when is partly:
                drawn = _conditional(name, source, self._held(variable, part), has)
            elif when is not complete and not source.proper and source.support.kind != "ordered":
                raise InputError(f"The new data reach new elements of `{name}`, whose improper prior has no draws.")
            position = part(Array(name, variable.array.shape))
            self.sites.append(Site(name, loops, when, position, drawn, when is not complete, statement.place))

    def _held(self, variable: Variable, part: Callable[[Array], Tensor]) -> Tensor:
        """The values that an event has, from arrays of their own: a statement cannot read what it writes."""
        given = part(variable.given or data("absent", np.full(variable.array.shape, np.nan)))
        if variable.array not in self.inherited:
            return given
        self.inherited[copy := Array(variable.name, variable.array.shape)] = self.inherited[variable.array]
        kept = part(copy)
        return Tensor(given.shape, lambda *at: where(equal(given.at(*at), given.at(*at)), given.at(*at), kept.at(*at)))


def _conditional(name: str, source: Distribution, values: Tensor, present: Tensor) -> Drawable:
    if source.name != "multi_normal":
        raise InputError(
            f"The new data add elements to `{name}`, but `{source.name}` gives all its elements at once."
            " Only `multi_normal` can be continued from the fitted ones."
        )
    return ConditionalNormal(source, values, present)
