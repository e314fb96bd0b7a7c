"""The posterior, the prior and the likelihood of one element, as far as each can be had."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesd.answers.pointwise import Pointwise, density, likelihood
from bayesd.arrays import Floats
from bayesd.compiler.forward import Forward
from bayesd.exact.priors import KnownPrior
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Array, Expr
from bayesd.ir.statements import Score, upstream
from bayesd.language.model import Latent, Model
from bayesd.plots.laws import Law, LogDensity, Range, from_density, from_draws, known
from bayesd.plots.subjects import Subject, around
from bayesd.posterior import Posterior
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, Progress
from bayesd.systems.posterior import SystemPosterior

PRIOR_DRAWS, FEWEST_PRIOR_DRAWS, PRIOR_VALUES = 40_000, 1000, 4_000_000
TERMS, KNOTS = 5_000_000, 30  # The terms to add up for one curve, and its fewest points.

Loops = dict[Expr, float]  # The value of each loop variable.


def posterior_law(posterior: Posterior, subject: Subject) -> Law | None:
    """Exact where it is known. None if no draw is finite."""
    array, offsets = subject.element.variable.array, subject.element.offsets
    marginals, probability = None, None
    if isinstance(posterior, SystemPosterior):
        quantity = posterior.layout.quantities[array.name]
        marginals, probability = quantity.marginals and quantity.marginals(offsets), quantity.probability
    elif isinstance(posterior, ProgramPosterior) and posterior.knowledge:
        solution, own = posterior.knowledge.solution, _statement(posterior.model, subject)
        marginals = solution.marginals(array, offsets) if solution else None
        if own and not own[0].reads and own[0] not in posterior.model.sampled:
            return _written_prior(*own, subject, from_draws(subject.finite).reach if subject.finite.size else None)
    if marginals and (law := known(marginals)):
        return law
    if not subject.finite.size:
        return None
    law = from_draws(subject.finite)
    if probability:
        return replace(law, chances=np.array([probability(int(offsets[0]), atom, atom) for atom in law.atoms]))
    return law


class Beliefs:
    """What a program believed before its data, and what the data say."""

    def __init__(self, posterior: ProgramPosterior, subjects: Sequence[Subject], monitor: Monitor) -> None:
        self._posterior, self._model, self._monitor = posterior, posterior.model, monitor
        self._subjects, self._simulated = subjects, dict[Array, dict[int, Floats]]()
        self._shaped = upstream([a for term in self._model.prior_terms for a in term.reads], self._model.defines)

    def is_unknown(self, subject: Subject) -> bool:
        """Rather than data, or a gap in the data."""
        array = subject.element.variable.array
        return array.values is None and array.name not in self._model.observed

    def prior(self, subject: Subject) -> Law | None:
        """None where it rests on an improper prior of another variable, or on a `+=` term that has other variables."""
        array, own = subject.element.variable.array, _statement(self._model, subject)
        if not self.is_unknown(subject):
            return None
        if own and not own[0].reads and not own[0].event and own[0].source.support.continuous:
            return self._with_terms(own[0]) if array in self._shaped else _written_prior(*own, subject)
        if own and not own[0].reads and own[0].source.proper and array not in self._shaped:
            marginals = KnownPrior(own[0]).marginals(subject.element.offsets)
            if marginals and (law := known(marginals)):
                return law
        if array not in self._simulated:
            self._simulated[array] = self._simulate(array)
        draws = self._simulated[array].get(int(subject.element.offsets[0]), np.zeros(0))
        if not np.isfinite(draws).any():
            return None
        draws = draws[np.isfinite(draws)]
        return from_draws(draws if subject.direction is None else around(draws, subject.direction))

    def likelihood(self, subject: Subject) -> LogDensity | None:
        """Up to a constant, if the element is the model's only parameter."""
        model, array = self._model, subject.element.variable.array
        alone = array.size == 1 and {latent.array for latent in model.sampled} == {array}
        if not alone or self._posterior.recipe["method"] == "abc" or not (scores := likelihood(model)):
            return None
        return self._summed(scores, array)

    def support(self, subject: Subject) -> Range:
        own = _statement(self._model, subject)
        if subject.direction is not None:
            return subject.direction - math.pi, subject.direction + math.pi
        return _support(*own) if own else (-math.inf, math.inf)

    def _summed(self, scores: Sequence[Score], array: Array) -> LogDensity | None:
        pointwise = Pointwise(self._model, scores)
        if pointwise.inputs - {array}:
            return None

        def total(x: Floats) -> Floats:
            # The log of a long likelihood is costly and nearly a parabola, so a few points trace it.
            knots = x[np.linspace(0, x.size - 1, min(x.size, max(TERMS // pointwise.count, KNOTS))).round().astype(int)]
            logs = pointwise.total({array: knots.reshape(*array.shape, -1)}, knots.size, self._monitor)
            return logs if knots.size == x.size else np.interp(x, knots, logs)

        return total

    def _with_terms(self, latent: Latent) -> Law | None:
        model, array = self._model, latent.array
        terms = [term for term in model.prior_terms if array in upstream(term.reads, model.defines)]
        summed = self._summed([density(latent), *terms], array) if array.size == 1 else None
        return summed and from_density(summed, scaled=True)

    def _simulate(self, array: Array) -> dict[int, Floats]:
        """Draws from the prior of the plotted elements of one variable, by their offsets."""
        model = self._model
        ancestors = upstream([array], [*model.defines, *model.latents])
        improper = any(not latent.source.proper for latent in model.latents if latent.array in ancestors)
        draws = min(PRIOR_VALUES // sum(ancestor.size for ancestor in ancestors), PRIOR_DRAWS)
        has_data = any(ancestor.name in model.observed for ancestor in ancestors)
        if improper or has_data or ancestors & self._shaped or draws < FEWEST_PRIOR_DRAWS:
            return {}
        offsets = np.concatenate([s.element.offsets for s in self._subjects if s.element.variable.array is array])
        (values,) = Forward([*model.defines, *model.latents], [array]).elements(
            {}, draws, [offsets], np.random.default_rng(0), lambda: self._monitor(Progress("summarising", 0.5))
        )
        return dict(zip(offsets.tolist(), values, strict=True))


def _statement(model: Model, subject: Subject) -> tuple[Latent, Loops] | None:
    """The `~` statement that writes an element, and the values that its loops have there."""
    for latent in model.latents:
        if latent.array is subject.element.variable.array:
            rows = Frame().instances(latent.written_loops, latent.when)
            for row in np.flatnonzero(rows.offsets(latent.target) == subject.element.offsets[0]):
                return latent, {loop: float(rows.column(loop)[row]) for loop in latent.written_loops}
    return None


def _support(latent: Latent, at: Loops) -> Range:
    frame, support = Frame().bind(at), latent.source.support
    lower, upper = (float(frame.full(end)[0]) if end.known else None for end in (support.lower, support.upper))
    return -math.inf if lower is None else lower, math.inf if upper is None else upper


def _written_prior(latent: Latent, at: Loops, subject: Subject, reach: Range | None = None) -> Law | None:
    """Of a statement whose arguments are all known. `reach` serves if the formula does not give one."""
    source = latent.source
    marginals = KnownPrior(latent).marginals(subject.element.offsets) if source.proper else None
    if marginals and (law := known(marginals)):
        return law
    if latent.event or not source.support.continuous:
        return from_draws(subject.finite) if subject.finite.size else None
    value = density(latent).value

    def log_density(x: Floats) -> Floats:
        x = x if subject.direction is None else around(x, 0.0)
        every = np.broadcast_to(x, (*latent.array.shape, x.size))
        return Frame({latent.array: every}, x.size).bind(at).full(value)

    support = _support(latent, at)
    bounded = subject.direction is None and np.isfinite(support).all()
    return from_density(log_density, not source.proper, reach or (support if bounded else None))
