"""The posterior of parameters that have finitely many values, by trying every combination."""

import math
from collections.abc import Sequence

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.compiler.forward import Forward
from bayesd.errors import InputError
from bayesd.exact.marginals import Marginals, Table
from bayesd.exact.solution import NotExact
from bayesd.ir.evaluate import Frame
from bayesd.ir.execute import pointwise
from bayesd.ir.expr import BINDERS, Array, Expr, extent
from bayesd.ir.statements import Score, Statement, upstream
from bayesd.ir.traverse import postorder, transform
from bayesd.language.densities import runtime_conditions
from bayesd.language.model import Latent, Model, observation_scores, scores
from bayesd.progress import Monitor, Progress

MOST_STATES = 1 << 20
MOST_VALUES = 1 << 24  # States times elements.
MOST_OPERATIONS = 200_000_000  # About a second.
VALUES_AT_ONCE = 1 << 20


class Enumeration:
    def __init__(self, model: Model, monitor: Monitor) -> None:
        self._defines = model.defines
        self._arrays = list(dict.fromkeys(latent.array for latent in model.sampled))
        self._latent = {latent.array for latent in model.latents}
        self._choices = _choices(model.sampled)
        states, terms = math.prod(values.size for _, _, values in self._choices), posterior_scores(model)
        reads = upstream([array for term in terms for array in term.reads], model.defines)
        work = sum(map(operations, [*terms, *(define for define in model.defines if define.array in reads)]))
        if states * sum(array.size for array in self._arrays) > MOST_VALUES or (
            states > 1 and states * work > MOST_OPERATIONS
        ):
            raise NotExact(f"trying all {states:,} combinations of its parameters would take too long")
        forward = Forward(model.defines, list(reads), self._arrays)
        step = max(VALUES_AT_ONCE // max([1, *(s.iterations for s in terms), sum(a.size for a in reads)]), 1)
        density = np.zeros(states)
        for start in range(0, states, step):
            monitor(Progress("compiling", start / states))
            some = np.arange(start, min(start + step, states))
            store = forward(self._variables(some), some.size)
            density[some] = sum(pointwise(term, store, some.size).sum(axis=0) for term in terms)
        self._states = np.flatnonzero(density > -np.inf)  # Like a sampler, it takes NaN for no density.
        if not self._states.size:
            raise InputError("The data are impossible under every value that the priors allow.", field="data")
        peak = density[self._states].max()
        if peak == np.inf:
            raise NotExact("its density is infinite at some values")
        weights = np.exp(density[self._states] - peak)
        self._probabilities, self.log_evidence = weights / weights.sum(), float(peak + np.log(weights.sum()))

    def _variables(self, states: Integers) -> dict[Array, Floats]:
        store = {array: np.full((array.size, states.size), np.nan) for array in self._arrays}
        for array, offset, values in self._choices:
            states, digit = np.divmod(states, values.size)
            store[array][offset] = values[digit]
        return {array: values.reshape(*array.shape, -1) for array, values in store.items()}

    def marginals(self, array: Array, offsets: Integers) -> Marginals | None:
        """Of derived quantities too, since each is a function of the state."""
        sources, count = upstream([array], self._defines), self._states.size
        work = sum(operations(define) for define in self._defines if define.array in sources)
        if (sources & self._latent).difference(self._arrays) or array.values is not None:
            return None
        if count * offsets.size > MOST_VALUES or count * work > MOST_OPERATIONS:
            return None
        forward = Forward(self._defines, [array], self._arrays)
        (values,) = forward.elements(self._variables(self._states), count, [offsets])
        return Table(values, self._probabilities) if np.isfinite(values).all() else None

    def draw(self, rng: np.random.Generator, count: int) -> dict[Array, Floats]:
        return self._variables(rng.choice(self._states, count, p=self._probabilities))


def posterior_scores(model: Model, without: Sequence[Latent] = ()) -> list[Score]:
    """The log density of the sampled variables as they are written, less some of their priors."""
    terms = list(model.prior_terms)
    for latent in (latent for latent in model.sampled if latent not in without):
        source, value = latent.source, latent.value
        conditions = runtime_conditions(source.requirements() + source.contains(value))
        terms += scores(latent, source.log_density(value), conditions)
    if not model.prior_only:
        terms += [score for observation in model.observations for score in observation_scores(observation)]
        terms += model.likelihood_terms
    return terms


def operations(statement: Statement) -> int:
    """Roughly, for one state."""
    counts: dict[Expr, int] = {}
    for expr in postorder(statement.inputs):
        repeats = math.prod(map(extent, expr.args[1:])) if expr.op in BINDERS else 1
        counts[expr] = 0 if expr.known else repeats * (1 + sum(counts[arg] for arg in expr.args))
    return statement.iterations * sum(counts[expr] for expr in statement.inputs)


def _choices(latents: Sequence[Latent]) -> list[tuple[Array, int, Floats]]:
    """For each element, all the values that it could take. Its density rules out the rest of them."""
    found: list[tuple[Array, int, Floats]] = []
    states, hulls = 1, dict[Array, Array]()
    # Bounds that depend on other parameters come last, and are widened to cover all of their values.
    for latent in sorted(latents, key=lambda one: len(one.source.support.lower.reads | one.source.support.upper.reads)):
        support, rows = latent.source.support, Frame().instances(latent.loops, latent.when)
        endless = NotExact(f"the values of `{latent.array.name}` cannot be listed", latent.place)
        if latent.event:
            raise endless
        if support.kind == "finite" and support.values is not None and support.values.reduce().known:
            value, (position,) = support.values.general()
            listed = rows.across([position]).column(value).T
            options = (np.unique(row[: int(n)]) for row, n in zip(listed, rows.column(position.args[0]), strict=True))
        elif support.kind == "integer":
            lower, upper = _hull(support.lower, rows, hulls)[0], _hull(support.upper, rows, hulls)[1]
            if not (upper - lower < MOST_STATES).all():
                raise endless
            options = (np.arange(np.ceil(a), np.floor(b) + 1) for a, b in zip(lower, upper, strict=True))
        else:
            raise endless
        for offset, values in zip(rows.offsets(latent.target), options, strict=True):
            found.append((latent.array, int(offset), values))
            if (states := states * values.size) > MOST_STATES:
                raise NotExact(f"its parameters have more than {MOST_STATES:,} combinations of values", latent.place)
        if all(other is latent or other.array is not latent.array for other in latents):
            hull = hulls[latent.array] = Array(latent.array.name, latent.array.shape)
            own = np.concatenate([values for array, _, values in found if array is latent.array])
            hull.lower, hull.upper = float(own.min(initial=np.inf)), float(own.max(initial=-np.inf))
    return found


def _hull(bound: Expr, rows: Frame, hulls: dict[Array, Array]) -> tuple[Floats, Floats]:
    """The least and the most that a bound can be in each row."""
    if bound.known:
        return rows.column(bound), rows.column(bound)
    ranged = transform(bound, lambda e: hulls[e.payload][e.args] if e.op == "load" and e.payload in hulls else e)
    return np.full(rows.shape[0], ranged.lower), np.full(rows.shape[0], ranged.upper)
