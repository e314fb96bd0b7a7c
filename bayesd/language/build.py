"""A program and its data -> a checked model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bayesd import distributions, limits
from bayesd.arrays import Flags
from bayesd.compiler.forward import Forward
from bayesd.distributions import Distribution, Family
from bayesd.errors import InputError, LimitError
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import TRUE, Array, Expr, data, index
from bayesd.ir.functions import equal, total
from bayesd.ir.graphs import components
from bayesd.ir.statements import Define, Score
from bayesd.ir.tensor import Tensor, describe, whole_array
from bayesd.language import syntax
from bayesd.language.checks import Loops, check_iterations
from bayesd.language.data import Data, columns
from bayesd.language.expressions import Translator, at_place
from bayesd.language.model import Latent, Model, Observation
from bayesd.language.parser import parse
from bayesd.language.review import review
from bayesd.language.scope import Scope, scoped_statements
from bayesd.language.shapes import Definition, shape_variable
from bayesd.language.variables import Levels, Variable

Scoped = tuple[syntax.Statement, Scope]


def build_model(code: str, given: Data, prior_only: bool = False) -> Model:
    try:
        builder = Builder(parse(code), Translator(columns(given)))
        model = builder.build(code, prior_only)
        review(model, builder.unused_data())
    except RecursionError:
        raise LimitError(f"The program is nested deeper than the limit of {limits.NESTING} levels.") from None
    return model


class Builder:
    def __init__(self, body: Sequence[syntax.Statement | syntax.Loop], translator: Translator) -> None:
        self.body, self.program = body, Scope()
        self.statements = statements = list(scoped_statements(body, self.program))
        self.translator = translator
        self.like: dict[str, Variable] = {}  # For the axes that the statements leave open.
        self.definitions: dict[str, list[Scoped]] = {}
        for statement, scope in statements:
            if statement.operator != "+=":
                self.definitions.setdefault(statement.name, []).append((statement, scope))
        self.defines: list[Define] = []
        self.latents: list[Latent] = []
        self.observations: list[Observation] = []
        self.observed: set[str] = set()

    def unused_data(self) -> list[str]:
        return [name for name in self.translator.given if name not in self.translator.variables]

    def declare_variables(self) -> None:
        self._check_names()
        for name in self.definitions:
            if name in self.translator.given:
                self._declare_observed(name)
        undeclared = [name for name in self.definitions if name not in self.translator.given]
        for group in components(undeclared, self._needs):
            self._declare(group)

    def build(self, code: str, prior_only: bool) -> Model:
        self.declare_variables()
        terms: dict[str, list[Score]] = {"log_likelihood": [], "log_prior": []}
        for name in self.observed:
            self._mark_missing(name)
        for statement, scope in self.statements:
            with at_place(statement.place):
                if statement.operator == "~":
                    self._add_random(statement, scope)
                elif statement.operator == "+=":
                    terms[statement.name].append(self._term(statement, scope))
        for define in self.defines:
            with at_place(define.place):
                self.translator.check.reads([define.value], define.loops, define.when)
        variables = {name: self.translator.variables[name] for name in self.definitions} | self.translator.variables
        likelihood, prior = terms.values()
        return Model(
            code, variables, self.defines, self.latents, self.observations, likelihood, prior, prior_only, self
        )

    def _check_names(self) -> None:
        known = self.definitions.keys() | self.translator.given.keys() | self.translator.variables.keys()
        for statement, scope in self.statements:
            if statement.operator == "=" and statement.name in self.translator.given:
                raise InputError(
                    f"`{statement.name}` is in the data and is also defined here. Rename one.", statement.place
                )
            for name in sorted(scope.globals_in([statement]) - known):
                if name in self.program.local_names:
                    message = f"`{name}` is local to the loop or branch that assigns it."
                    message += f" To keep it, index it: `{name}[t] = ...`."
                else:
                    message = self.translator.unknown(name, list(self.definitions))
                raise InputError(message, scope.find(name, statement) or statement.place)

    def _shaping(self, name: str) -> list[Scoped]:
        """The statements whose right sides can decide a shape. With any `=`, a `~` may be an observation instead."""
        return [item for item in self.definitions[name] if item[0].operator == "="] or self.definitions[name]

    def _needs(self, name: str) -> set[str]:
        left = [scope.globals_in(statement.subscripts) for statement, scope in self.definitions[name]]
        return set[str]().union(*left, *(scope.globals_in([s.right]) for s, scope in self._shaping(name)))

    def _declare_observed(self, name: str) -> None:
        """Nulls become elements that differ from draw to draw; the rest are copied beside them."""
        variable = self.translator.variable(name)
        self.observed.add(name)
        if variable.defined is not None and variable.given is not None:
            self.translator.declare(filled := replace(variable, array=Array(name, variable.array.shape), defined=None))
            element, loops = filled.tensor().general()
            present = data("present", variable.defined)[loops]
            self.defines.append(Define(element, variable.given[loops], loops=loops, when=equal(present, 1)))

    def _mark_missing(self, name: str) -> None:
        variable = self.translator.variables[name]
        covered = self.written(variable, "~")
        if variable.given is not None and variable.array.values is None:
            assert variable.given.values is not None
            defined = covered | ~np.isnan(variable.given.values)
            variable.defined = None if defined.all() else defined

    def _declare(self, group: list[str]) -> None:
        """Variables that need each other, or just one. In a recurrence, a starting value gives the shape."""
        pending = list(group)
        while pending:
            ready = [name for name in pending if self._can_shape(name, pending, self._shaping(name))]
            ready = ready or [name for name in pending if self._can_shape(name, pending, None)]
            if not ready:
                names = " and ".join(f"`{name}`" for name in pending)
                message = f"The definition of {names} goes round in a circle: nothing may depend on itself."
                raise InputError(message, self.definitions[pending[0]][0][0].place)
            self._shape(ready[0], pending)
            pending.remove(ready[0])
        defines = [self._define(s, scope) for name in group for s, scope in self.definitions[name] if s.operator == "="]
        arrays = {self.translator.variables[name].array for name in group}
        drawn = [name for name in group if name not in self.observed and self._has(name, "~")]
        if not drawn and all(define.reads <= arrays for define in defines):
            self._compute(group, defines)
            return
        for name in self.observed.intersection(group):
            raise InputError(
                f"`{name}` is derived from parameters, so it cannot also have a `~`. Put the prior on those parameters,"
                f" or add `log_prior += log_density({name}, ...)` with any Jacobian that you intend.",
                next(statement.place for statement, _ in self.definitions[name] if statement.operator == "~"),
            )
        self.defines += defines

    def _has(self, name: str, operator: str) -> bool:
        return any(statement.operator == operator for statement, _ in self.definitions[name])

    def _can_shape(self, name: str, pending: list[str], sources: list[Scoped] | None) -> bool:
        if any(scope.globals_in(s.subscripts).intersection(pending) for s, scope in self.definitions[name]):
            return False
        if sources is None:
            return all(statement.subscripts for statement, _ in self.definitions[name])
        return any(scope.globals_in([statement.right]).isdisjoint(pending) for statement, scope in sources)

    def _shape(self, name: str, pending: list[str]) -> None:
        definitions, right = [], None
        for statement, scope in self.definitions[name]:
            axes = None
            if (statement, scope) in self._shaping(name) and scope.globals_in([statement.right]).isdisjoint(pending):
                translate = self.translator.value if statement.operator == "=" else self.translator.family
                right = translate(statement.right, scope)
                axes = right.shape, right.labels
            definitions.append(Definition(statement, scope, axes))
        variable = shape_variable(name, definitions, self.translator, self.like.get(name))
        variable.text = isinstance(right, Tensor) and right.text
        if isinstance(right, Levels) and not definitions[0].statement.subscripts:
            variable.domain = right.domain
        assigned, drawn = self.written(variable, "="), self.written(variable, "~")
        if (assigned & drawn).any():
            self.observed.add(name)
        defined = assigned if name in self.observed else assigned | drawn
        variable.defined = None if defined.all() else defined
        if defined.size and not defined.any() and not self._has(name, "="):  # Only a branch that is not taken draws it.
            variable.array = data(name, np.full(defined.shape, np.nan))
        self.translator.declare(variable)

    def _target(self, variable: Variable, array: Array, statement: syntax.Statement, scope: Scope) -> Tensor:
        subscripts = self.translator.subscripts(statement.subscripts, scope)
        whole = whole_array(array, variable.labels)
        return self.translator.indexer.select(whole, subscripts, f"`{variable.name}`", statement.place)

    def written(self, variable: Variable, operator: str) -> Flags:
        """The elements on the left of one kind of statement, each of which may be there only once."""
        own = [item for item in self.definitions[variable.name] if item[0].operator == operator]
        if not own or (len(own) == 1 and not own[0][0].subscripts and not own[0][1].clause):
            return np.full(variable.array.shape, bool(own))
        counts = np.zeros(variable.array.size, np.int64)
        stand_in = Array(variable.name, variable.array.shape)
        for statement, scope in own:
            with at_place(statement.place):
                element, variables = self._target(variable, stand_in, statement, scope).general()
                loops = self.translator.loops(scope) + variables
                if element.op != "load":
                    raise InputError(f"An index on the left of `{operator}` must come from the data.")
                check_iterations(loops, f"`{variable.name}`", statement.place)
                self.translator.check.reads([element], loops)
                counts += np.bincount(Frame().instances(loops).offsets(element), minlength=counts.size)
                if counts.max(initial=0) > 1:
                    twice = variable.element_name(int(counts.argmax()))
                    raise InputError(
                        f"`{twice}` is defined twice. Every element is defined once: remove one definition."
                    )
        return counts.reshape(variable.array.shape) > 0

    def _define(self, statement: syntax.Statement, scope: Scope) -> Define:
        variable = self.translator.variables[statement.name]
        with at_place(statement.place):
            target = self._target(variable, variable.array, statement, scope)
            right = (self.translator.value if variable.text else self.translator.number)(statement.right, scope)
            if right.rank and right.shape != target.shape:
                raise InputError(f"The left side is {describe(target.shape)} but the right is {describe(right.shape)}.")
            element, variables = target.general()
            value = right.at(*variables[: right.rank])
            if variable.text and not (right.text and value.known):
                raise InputError(f"`{variable.name}` holds text, so all of it must be text that comes from the data.")
            return Define(element, value, loops=self.translator.loops(scope) + variables, place=statement.place)

    def _compute(self, names: list[str], defines: list[Define]) -> None:
        """Quantities that depend on data alone become data."""
        for define in defines:
            with at_place(define.place):
                self.translator.check.reads([define.value], define.loops)
        variables = [self.translator.variables[name] for name in names]
        values = Forward(defines, [variable.array for variable in variables])({}, 1)
        for variable in variables:
            self.translator.declare(replace(variable, array=data(variable.name, values[variable.array][..., 0])))

    def _term(self, statement: syntax.Statement, scope: Scope) -> Score:
        value, variables = self.translator.number(statement.right, scope).general()
        loops = self.translator.loops(scope) + variables
        check_iterations(loops, f"`{statement.name}`", statement.place)
        self.translator.check.reads([value], loops)
        return Score(value, loops=loops, place=statement.place)

    def _instance(self, statement: syntax.Statement, scope: Scope) -> tuple[Loops, Tensor, Distribution]:
        """The loops over the events of a `~` statement within one iteration, an event and its distribution."""
        variable, family = self.translator.variables[statement.name], self.translator.family(statement.right, scope)
        if variable.text:
            raise InputError(f"`{variable.name}` is text, and a distribution is over numbers. Send codes from 1 up.")
        target = self._target(variable, variable.array, statement, scope)
        instance = _over(family, target, variable.name)
        batch = tuple(map(index, target.shape[: target.rank - family.event_rank]))
        return batch, target.part(*batch), instance(*batch)

    def _check_source(self, name: str, source: Distribution, loops: Loops, when: Expr = TRUE) -> None:
        self.translator.check.reads(source.expressions(), loops, when)
        self.translator.check.requirements(source.requirements(), loops, when, f"In the distribution of `{name}`")

    def _add_random(self, statement: syntax.Statement, scope: Scope) -> None:
        batch, event, source = self._instance(statement, scope)
        variable, loops = self.translator.variables[statement.name], self.translator.loops(scope) + batch
        self._check_source(variable.name, source, loops)
        if variable.name not in self.observed:
            self._add_latent(statement, loops, TRUE, event, source)
        elif variable.array.values is not None:
            self._add_observation(statement, loops, TRUE, event, source)
        else:
            assert variable.given is not None and variable.given.values is not None
            nulls = data("null", np.isnan(variable.given.values))
            given, missing = (self._target(variable, a, statement, scope).part(*batch) for a in (variable.given, nulls))
            self._add_with_gaps(statement, loops, event, source, given, missing)

    def _add_with_gaps(
        self,
        statement: syntax.Statement,
        loops: Loops,
        event: Tensor,
        source: Distribution,
        given: Tensor,
        null: Tensor,
    ) -> None:
        absent, size = null.reduce(), null.map(lambda _: TRUE).reduce(total)
        partly = (absent > 0) & (absent < size)
        self._add_observation(statement, loops, equal(absent, 0), given, source)
        self._add_latent(statement, loops, equal(absent, size), event, source)
        if event.rank and Frame().instances(loops, partly).shape[0]:
            if source.support.kind != "vector":
                raise InputError(
                    f"A row of `{statement.name}` must be all null or have no null under this distribution."
                )
            self.observations.append(
                Observation(statement.name, event, source, loops=loops, when=partly, place=statement.place)
            )
            k = index(event.shape[0])
            unbounded = distributions.build("flat", [], {}).over(())()
            self._add_latent(statement, (*loops, k), partly & equal(null.at(k), 1), event.part(k), unbounded)

    def _add_latent(
        self, statement: syntax.Statement, loops: Loops, when: Expr, event: Tensor, source: Distribution
    ) -> None:
        if (when is TRUE and not loops) or Frame().instances(loops, when).shape[0]:
            element, variables = event.general()
            self.latents.append(Latent(element, variables, source, loops=loops, when=when, place=statement.place))

    def _add_observation(
        self, statement: syntax.Statement, loops: Loops, when: Expr, event: Tensor, source: Distribution
    ) -> None:
        check, lead = self.translator.check, f"`{statement.name}` cannot come from `{source.name}`"
        check.reads([event.reduce()], loops, when)
        check.requirements(source.contains(event), loops, when, lead)
        self.observations.append(
            Observation(statement.name, event, source, loops=loops, when=when, place=statement.place)
        )


def _over(family: Family, target: Tensor, name: str) -> Callable[..., Distribution]:
    for ours, theirs in zip(reversed(target.labels), reversed(family.labels), strict=False):
        if ours and theirs and ours != theirs:
            raise InputError(f"`{name}` and its distribution have different labels, so their elements do not pair up.")
    try:
        return family.over(target.shape)
    except InputError as error:
        raise InputError(f"`{name}` does not fit its distribution. {error.message}") from None
