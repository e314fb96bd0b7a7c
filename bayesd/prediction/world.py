"""The fitted program under new data: the statements that a question needs, and the draws that they start from."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesd.arrays import Flags, Floats, Integers
from bayesd.errors import InputError
from bayesd.ir.expr import Array
from bayesd.ir.schedule import schedule
from bayesd.ir.statements import Write
from bayesd.language import syntax
from bayesd.language.build import Builder
from bayesd.language.expressions import Translator
from bayesd.language.scope import Scope
from bayesd.language.variables import Variable
from bayesd.prediction.changes import Changes, known_values, moved_into
from bayesd.prediction.freezing import Freezer, summarises
from bayesd.prediction.observed import Observed, observed_values
from bayesd.prediction.outline import Outline
from bayesd.prediction.sites import Inherited, Simulator

if TYPE_CHECKING:
    from bayesd.programs.posterior import ProgramPosterior


class World:
    """Built in two steps: new data and frozen reductions first, then `build` for the names that are wanted."""

    def __init__(self, posterior: "ProgramPosterior", given: Mapping[str, Any], asked: Collection[str]) -> None:
        model = posterior.model
        assert model.builder is not None
        self.posterior, self._fitted = posterior, model.builder
        self.changes = changes = Changes(model, self._fitted.translator, given, asked)
        self.notes = [f"The model reads no data called `{name}`, so it was ignored." for name in changes.ignored]
        self._changed = changes.variables.keys() | changes.withdrawn
        self._columns = {name for name in self._changed if changes.fitted[name].array.shape}
        written = Outline(self._fitted.body).keeping(lambda statement: statement.operator != "+=")
        if self._changed or model.prior_only:
            freeze = Freezer(written, self._fitted.translator.translated, self._columns | set(model.observed))
            written = Outline([freeze(item) for item in written.body])
        self._definitions = written.keeping(lambda statement: statement.operator == "=")
        self.program = written.keeping(lambda s: s.operator == "~" or s.name not in model.observed)
        self.affected = self.program.downstream(self._definitions.downstream(self._changed))

    def frozen(self, expression: syntax.Node) -> syntax.Node:
        """A query's reductions of predictors keep their fitted values too. Those of predictions do not."""
        if not self._columns:
            return expression
        model, fitted = self.posterior.model, self._fitted.translator
        translator = Translator(fitted.given, self.changes.texts)
        for variable in (model.variables | self.changes.fitted).values():
            translator.declare(variable)
        for node in [*filter(summarises, expression.walk()), expression]:
            with suppress(InputError):  # It may name elements or data that the fit did not have.
                translator.value(node, Scope())
        of_predictors = {
            node: found
            for node, found in translator.translated.items()
            if not summarises(node) or self._definitions.upstream(syntax.names_in(node)).isdisjoint(model.observed)
        }
        return Freezer(self._definitions, of_predictors, self._columns).expression(expression)

    def build(self, wanted: Collection[str], replicated: Collection[str] = ()) -> None:
        """The `replicated` names are drawn afresh from their `~` statements, even where they have values."""
        model = self.posterior.model
        # Under the prior, an observation that others depend on is simulated too.
        forgotten = (
            self.program.read & set(model.observed) - self._changed if model.prior_only and replicated else set()
        )
        affected = self.affected | self.program.downstream(forgotten | set(replicated) - set(model.observed))
        stored = {part.variable.name: part for part in self.posterior.layout.stored}
        settled = stored.keys() - affected - set(model.observed) - self._definitions.needs.keys()
        self.program = program = self.program.keeping(lambda s: s.name not in settled).needed_for(wanted)
        observed = {
            name: observed_values(name, self._fitted, self._definitions, program, self.changes, name in forgotten)
            for name in model.observed
            if name in program.needs
        }
        fitted: dict[str, tuple[Variable, Flags]] = {}
        for name, part in stored.items():
            is_kept = part.variable.array in model.informed or name not in affected
            if observed[name].same_rows if name in observed else is_kept:
                fitted[name] = part.variable, np.isin(np.arange(part.variable.array.size), part.offsets)

        def simulator(values: Mapping[str, Observed]) -> Simulator:
            made = Simulator(program.body, self._translator(settled, values), fitted, replicated)
            made.build(model.code, prior_only=False)
            return made

        try:
            self.simulator = simulator(observed)
        except InputError:
            self.simulator = simulator(self._grown(observed, settled))
        self.variables = self.simulator.translator.variables
        arrays = [part.variable.array for name, part in stored.items() if name in settled]
        self.inherited = self.simulator.inherited | {a: Inherited(a, slice(None), slice(None)) for a in arrays}
        draws = [site.draw(self.variables[site.name].array) for site in self.simulator.sites if site.simulated]
        self.writes: list[Write] = [*self.simulator.defines, *draws]
        schedule(self.writes)
        self._take_notes(observed, wanted, replicated)

    def _translator(self, settled: Collection[str], observed: Mapping[str, Observed]) -> Translator:
        translator = self.changes.translator()
        translator.given = {**translator.given, **dict.fromkeys(observed)}
        for variable in [
            *map(self.posterior.model.variables.__getitem__, settled),
            *(o.variable for o in observed.values()),
        ]:
            translator.declare(variable)
        return translator

    def _grown(self, observed: Mapping[str, Observed], settled: Collection[str]) -> dict[str, Observed]:
        """Each in the shape that its statements would give it if it were not in the data."""
        free = [name for name in observed if name not in self.program.shaping()]
        translator = self._translator(settled, observed)
        translator.given = {name: value for name, value in translator.given.items() if name not in free}
        builder = Builder(self.program.body, translator)
        builder.like = {name: translator.variables.pop(name) for name in free}
        builder.declare_variables()
        grown = dict(observed)
        for name, old in builder.like.items():
            new = moved_into(old, translator.variables[name])
            if observed[name].supplied and _values_held(new) < _values_held(old):
                message = f"`{name}` has more values than the rest of the new data describe."
                raise InputError(message, field=f"data.{name}")
            grown[name] = Observed(new, observed[name].supplied, observed[name].same_rows)
        return grown

    def _take_notes(
        self, observed: Mapping[str, Observed], wanted: Collection[str], replicated: Collection[str]
    ) -> None:
        model = self.posterior.model
        for name, values in observed.items():
            is_read = name in self.program.read or (name in wanted and name not in replicated)
            is_kept = values.same_rows and not values.supplied and self.simulator.present[name].all()
            if is_read and is_kept and name in self.affected:
                self.notes.append(f"`{name}` keeps its fitted data where it is read. Send null to simulate it.")
        for name in dict.fromkeys(site.name for site in self.simulator.sites if site.simulated):
            if name in model.parameters and name not in observed and self.variables[name].array in self.inherited:
                unshaped = ", without the `+=` terms" if model.prior_terms or model.likelihood_terms else ""
                self.notes.append(f"New elements of `{name}` were simulated from its `~` statement{unshaped}.")

    def starting_draws(self, arrays: Collection[Array], chosen: Integers | slice) -> dict[Array, Floats]:
        """Some draws of the arrays that inherit from the fit, with NaN for the elements that do not."""
        fitted = self.posterior.random_variables({self.inherited[array].fitted for array in arrays})
        found = {}
        for array in arrays:
            source, ours, theirs = self.inherited[array]
            values = fitted[source].reshape(source.size, fitted[source].shape[-1])[:, chosen]
            if array is not source:
                values, kept = np.full((array.size, values.shape[1]), np.nan), values[ours]
                values[theirs] = kept
            found[array] = values.reshape(*array.shape, values.shape[1])
        return found


def _values_held(variable: Variable) -> int:
    return int(np.count_nonzero(~np.isnan(known_values(variable))))
