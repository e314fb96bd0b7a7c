"""A model as a density over one vector of unconstrained coordinates, with the way back to the user's variables."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from bayesd import limits
from bayesd.arrays import Integers
from bayesd.distributions import Support
from bayesd.distributions.ordered import Ordered
from bayesd.distributions.support import higher, lesser
from bayesd.distributions.transforms import TRANSFORMS, constrain, free_size, unconstrain
from bayesd.errors import InputError, LimitError
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import BINDERS, ONE, ZERO, Array, Expr, data, extent
from bayesd.ir.functions import minimum
from bayesd.ir.statements import Define, Score, by_array, needed, upstream
from bayesd.ir.tensor import Tensor, scalar
from bayesd.ir.traverse import postorder
from bayesd.language.densities import runtime_conditions
from bayesd.language.expressions import at_place
from bayesd.language.model import Latent, Model, observation_scores, scores
from bayesd.rewrite.bounds import observed_bounds
from bayesd.rewrite.effects import Effect, Guide, Placement, is_effect
from bayesd.rewrite.inlining import Inliner
from bayesd.rewrite.recurrences import separate_starts, undo_copy, unroll_sums
from bayesd.rewrite.rules import simplify
from bayesd.rewrite.series import Series
from bayesd.rewrite.smoother import Smoother
from bayesd.rewrite.states import Network
from bayesd.rewrite.terms import merge_terms

START_SPREAD = 2.0
Part = Literal["prior", "likelihood", "jacobian"]
POSTERIOR: tuple[Part, ...] = ("prior", "likelihood", "jacobian")


class Coordinates:
    """The density here, Jacobians and constants included, integrates to the model's marginal likelihood.

    `forward` computes every variable from `position` and the guides. `inverse` computes `position` from the sampled
    variables, the guides and `noise`.
    """

    def __init__(
        self, model: Model, guided: bool = True, parts: Collection[Part] = POSTERIOR, inputs: Sequence[Array] = ()
    ) -> None:
        """Guided effects have no separate prior and Jacobian, so fewer `parts` need `guided` to be false."""
        self._parts = parts
        smoothed, copied = guided and not inputs and not model.prior_only, dict[Array, Array]()
        if smoothed:
            model, copied = separate_starts(unroll_sums(model))
        inline = Inliner(model.defines, [latent.array for latent in model.latents])
        latents = [latent.map(inline) for latent in model.sampled]
        self._bounds = observed_bounds(model)
        self._rows = {latent: Frame().instances(latent.loops, latent.when) for latent in latents}
        self._widths = {latent: _width(latent) for latent in latents}
        ends = np.cumsum([0, *(self._rows[latent].shape[0] * self._widths[latent] for latent in latents)]).tolist()
        if ends[-1] > limits.PARAMETERS:
            largest = max(latents, key=lambda latent: latent.array.size)
            message = f"With `{largest.array.name}`, the model is past the limit of {limits.PARAMETERS:,} parameters."
            raise LimitError(message, largest.place)
        self._first = dict(zip(latents, ends, strict=False))
        self.position, self.noise = Array("position", (ends[-1],)), Array("noise", (ends[-1],))
        self.centre, self.spread = np.zeros(ends[-1]), np.full(ends[-1], START_SPREAD)  # Of starting points.
        self.guided = np.zeros(ends[-1], np.bool_)
        self.guides: list[Guide] = []
        self.effects: list[str] = []
        self.forward, self.inverse = list(inline.defines), [undo_copy(define, copied) for define in inline.defines]
        self.scores = [*model.prior_terms] if "prior" in parts else []
        self.leaders: set[Array] = set()  # Guided elements move with these, and with all that these depend on.
        observations, in_series = model.observations, set[Array]()
        if smoothed:
            barred = {*self._bounds, *(model.variables[name].array for name in model.observed)}
            series = Series(inline.defines, latents, observations, inline, barred, self._smoother)
            self.forward, observations, in_series = series.defines, series.observations, series.members
            for smoother in series.smoothers:
                self._add(smoother)
        if "likelihood" in parts and not model.prior_only:
            self.scores += [s for observation in observations for s in observation_scores(observation)]
            self.scores += model.likelihood_terms
        coupled = _read_in_reductions([inline(score.value) for score in self.scores])
        for array, own in by_array(latents).items():
            if array in in_series:
                continue
            # One guide cannot suit all the priors that `inputs` choose between.
            switched = bool(inputs) and not upstream([a for x in own for a in x.reads], model.defines).isdisjoint(
                inputs
            )
            if guided and array not in self._bounds and not switched and is_effect(own):
                has_others = any(define.array is array for define in model.defines)
                self._add(self._effect(own, array in coupled, has_others))
            else:
                for latent in own:
                    self._add(self._transformed(latent))
        for latent in latents:
            self.scores += scores(latent, ZERO, runtime_conditions(latent.source.requirements()))

    def _add(self, placement: Placement) -> None:
        self.forward += placement.forward
        self.scores += placement.scores
        self.inverse += placement.inverse

    def _span(self, latent: Latent) -> slice:
        return slice(self._first[latent], self._first[latent] + self._rows[latent].shape[0] * self._widths[latent])

    def scalar_places(self) -> dict[Array, Integers]:
        """The coordinate of each element that has one to itself, and -1 for the others of its array."""
        places: dict[Array, Integers] = {}
        for latent, rows in self._rows.items():
            if not latent.event:
                own, span = places.setdefault(latent.array, np.full(latent.array.size, -1)), self._span(latent)
                own[rows.offsets(latent.target)] = np.arange(span.start, span.stop)
        return places

    def _slots(self, latent: Latent, vector: Array) -> Tensor:
        """One instance's elements of a vector that is laid out like the coordinates."""
        rows, row = self._rows[latent], ZERO
        if rows.shape[0] == latent.iterations:
            for variable in latent.loops:
                row = row * extent(variable) + variable
        else:
            numbers = np.zeros(tuple(map(extent, latent.loops)))
            numbers[tuple(rows.column(variable).astype(np.intp) for variable in latent.loops)] = np.arange(
                rows.shape[0]
            )
            row = data("slot", numbers)[latent.loops]
        return Tensor([self._widths[latent]], lambda k: vector[self._first[latent] + row * self._widths[latent] + k])

    def _effect(self, latents: Sequence[Latent], coupled: bool, has_others: bool) -> Effect:
        tidy = [latent.map(simplify) for latent in latents]
        effect = Effect(tidy, [self._slots(latent, self.position) for latent in latents], coupled, has_others)
        self._guide(effect.guide, latents)
        return effect

    def _smoother(self, network: Network) -> Smoother:
        latents = [nodes.latent for nodes in network.nodes if nodes.latent]
        places = {latent: self._slots(latent, self.position).at(*latent.event or [0]).args[0] for latent in latents}
        smoother = Smoother(network, self.position, places)
        self._guide(smoother.guide, latents)
        self.leaders.update(array for nodes in network.nodes for array in nodes.reads)
        return smoother

    def _guide(self, guide: Guide, latents: Sequence[Latent]) -> None:
        self.guides.append(guide)
        self.effects += [array.name for array in by_array(latents)]
        for latent in latents:
            self.guided[self._span(latent)], self.spread[self._span(latent)] = True, 1.0
            self.leaders.add(latent.array)

    def _transformed(self, latent: Latent) -> Placement:
        support, shape = self._support(latent), tuple(map(extent, latent.event))
        free, noise = self._slots(latent, self.position), self._slots(latent, self.noise)
        value, log_jacobian = constrain(support, shape, free)
        slot, inner = free.general()
        back = unconstrain(support, shape, latent.value, noise).at(*inner)
        terms = {"prior": latent.source.log_density(latent.value if shape else value), "jacobian": log_jacobian}
        self._choose_start(latent, support)
        return Placement(
            [
                Define(
                    latent.target,
                    value.at(*latent.event),
                    shared=len(shape) == 2,
                    loops=latent.written_loops,
                    when=latent.when,
                    place=latent.place,
                )
            ],
            scores(latent, sum((term for part, term in terms.items() if part in self._parts), ZERO)),
            [Define(slot, back, loops=latent.loops + inner, when=latent.when)],
        )

    def _support(self, latent: Latent) -> Support:
        support = latent.source.support
        if latent.array not in self._bounds or support.kind != "interval":
            return support
        lower, upper = (data("bound", bound)[latent.target.args] for bound in self._bounds[latent.array])
        support = replace(support, lower=higher(support.lower, lower), upper=lesser(support.upper, upper))
        if (room := support.lower < support.upper).known and not self._rows[latent].column(room).all():
            raise InputError(
                f"No value that its prior allows for `{latent.array.name}` could give these data.", latent.place
            )
        return support

    def _choose_start(self, latent: Latent, support: Support) -> None:
        """Chains start near the prior's centre, and no further apart than a narrow prior allows."""
        ordered = support.kind == "ordered" and support.lower.lower == -np.inf and support.upper.upper == np.inf
        source = latent.source
        typical = (source.d(ZERO) if isinstance(source, Ordered) else source).centre()
        if typical is None or not (ordered or support.kind == "interval"):
            return
        line = replace(support, kind="interval")
        centre, beside = (unconstrain(line, (), scalar(x), scalar(0)).at(0) for x in (typical[0], sum(typical, ZERO)))
        spread = START_SPREAD * minimum(abs(beside - centre), ONE)
        if spread.known and Frame().instances(latent.loops).binds(spread):
            span, rows = self._span(latent), self._rows[latent]
            firsts = slice(span.start, span.stop, self._widths[latent])
            centres, spreads = rows.column(centre), rows.column(spread)
            self.centre[firsts] = np.where(np.isfinite(centres), centres, 0)
            self.spread[firsts] = np.where(np.isfinite(centres) & (spreads > 0), spreads, START_SPREAD)

    def optimised(self) -> tuple[list[Define], list[Score]]:
        """The same density in a form that is cheaper to evaluate."""
        inline = Inliner(self.forward)
        terms = merge_terms([score.map(lambda expr: simplify(inline(expr))) for score in self.scores])
        wanted = [*(array for term in terms for array in term.reads), *(guide.effect for guide in self.guides)]
        return [define.map(simplify) for define in needed(wanted, inline.defines)], terms


def _width(latent: Latent) -> int:
    """Coordinates for each instance."""
    name, support = latent.array.name, latent.source.support
    if support.kind not in TRANSFORMS:
        raise InputError(
            f"`{name}` {_why_not_continuous(support)} If it is data, check its name and nulls.", latent.place
        )
    if any(variable.args[0].op != "const" for variable in latent.event):
        raise InputError(f"`{name}` must have the same size in every iteration.", latent.place)
    with at_place(latent.place):
        return free_size(support, tuple(map(extent, latent.event)))


def _why_not_continuous(support: Support) -> str:
    if support.kind == "counts":
        return "is an unobserved vector of counts, which cannot be sampled. Write it as a chain of binomials."
    if support.kind == "mixed":
        return (
            "is unobserved and has both a point mass and a density, which cannot be sampled. Write it as a `bernoulli`"
            " indicator times a continuous parameter."
        )
    if support.values is not None and not support.values.reduce().known:
        return "takes values that depend on other parameters. Draw a position with `categorical`, and index by that."
    return "is a discrete parameter that cannot be summed out, so it needs Gibbs steps, which `method: auto` takes."


def _read_in_reductions(roots: Sequence[Expr]) -> set[Array]:
    """Arrays whose elements are mixed within one row of data, as `b` is by `X @ b`."""
    nodes = postorder(roots)
    mixed = {array for expr in nodes if expr.op in BINDERS and expr.free for array in expr.reads}
    return mixed | {e.payload for e in nodes if e.op == "load" and not e.known and e.args and not e.free}
