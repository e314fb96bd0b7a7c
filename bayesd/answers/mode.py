"""The posterior mode and the maximum likelihood estimate of a fitted model, with standard errors.

The search runs on unconstrained coordinates, but the density has no Jacobian, so its peak is the peak on the user's
scale. The fit's draws supply the starting points and the units. Standard errors come by the delta method.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri

from bayesd.analysis.proposal import fit_proposal
from bayesd.analysis.summary import check_mass, defined
from bayesd.arrays import LANES, Flags, Floats
from bayesd.compiled import CompiledModel
from bayesd.compiler.forward import Forward
from bayesd.discrete import sum_out
from bayesd.elements import Layout
from bayesd.engines.chains import Chains
from bayesd.engines.clock import Clock
from bayesd.engines.laplace.newton import Evaluate, Summit, find_summit, polish, probe_length
from bayesd.engines.moves.weights import possible
from bayesd.errors import InputError, LimitError, listed
from bayesd.ir.statements import upstream
from bayesd.language.model import Latent, Model
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.rewrite.coordinates import Part
from bayesd.rewrite.effects import SCALE_NAMES
from bayesd.schemas.estimates import EstimateRow, Mode

if TYPE_CHECKING:
    from bayesd.programs.posterior import ProgramPosterior

MOST_DIMENSIONS = 1500
MANY_DIMENSIONS = 100  # Past this there is one start.
DRAWS = 4000
STARTS = 6
UNMOVED = 1e-5  # Of an element's posterior spread.
PINNED = 1e-3  # An element that responds this little to its coordinates is against a bound.
SAME_HEIGHT = 1e-6
FUNNEL = 1e9  # A curvature, in units of the posterior, far past what a probe reads across a kink.
RADIUS_PULL = 5.0


class Optimum(NamedTuple):
    estimates: Floats
    errors: Floats
    height: float | None
    notes: list[str]


def mode(posterior: "ProgramPosterior", monitor: Monitor = unwatched, prob: float = 0.95) -> Mode:
    check_mass(prob)
    posterior.require_likelihood("mode")
    model, notes = _continuous(posterior.model)
    if not model.sampled:
        return Mode(posterior_mode=[], maximum_likelihood=[], notes=[*notes, "No continuous parameter is left to fit."])
    with np.errstate(all="ignore"):
        search = _Search(model, posterior, monitor)
        peak = search.optimum(("prior", "likelihood"), "posterior mode")
        likeliest = None if model.prior_only else search.optimum(("likelihood",), "maximum likelihood estimate")
    if peak.height is not None and not peak.notes and (effects := _hierarchical(model)):
        notes.append(
            f"The posterior mode is the peak in the bulk of the posterior. As in most hierarchies, the density may rise"
            f" higher, even without limit, as the spread of {listed(effects)} goes to zero."
        )
    notes += peak.notes + (likeliest.notes if likeliest else ["With `prior_only` there is no likelihood to maximise."])
    return Mode(
        posterior_mode=estimate_rows(search.names, peak, prob),
        maximum_likelihood=estimate_rows(search.names, likeliest, prob) if likeliest else [],
        log_posterior=peak.height,
        log_likelihood=likeliest.height if likeliest else None,
        notes=notes,
    )


def _continuous(model: Model) -> tuple[Model, list[str]]:
    notes = []
    if model.prior_only:  # Its parameters would otherwise be simulated, and have no coordinates.
        model = _Prior(model.code, model.variables, model.defines, model.latents, [], [], model.prior_terms, True)
    elif summed := sum_out(model):
        model = summed.model
        notes.append(f"The values of {listed([array.name for array in summed.arrays])} are summed out.")
    for latent in model.sampled:
        if not latent.source.support.continuous:
            message = f"`{latent.array.name}` is discrete and cannot be summed out, so there is no mode to climb to."
            raise InputError(f"{message} Use `summary`.", latent.place)
    return model, notes


def _hierarchical(model: Model) -> list[str]:
    """The variables whose prior's scale is itself unknown."""
    scaled = [latent for latent in model.sampled if latent.source.name in SCALE_NAMES]
    unknown = [x for x in scaled if not x.source.arguments[SCALE_NAMES[x.source.name][1]].known]
    return list(dict.fromkeys(latent.array.name for latent in unknown))


class _Prior(Model):
    @property
    def sampled(self) -> list[Latent]:
        discrete = {latent.array for latent in self.latents if not latent.source.support.continuous}
        writes = [*self.defines, *self.latents]
        return [latent for latent in self.latents if discrete.isdisjoint(upstream([latent.array], writes))]


def estimate_rows(names: Sequence[str], optimum: Optimum, prob: float) -> list[EstimateRow]:
    reach = ndtri((1 + prob) / 2)
    return [
        EstimateRow(
            name=name, estimate=defined(x), se=defined(se), lower=defined(x - reach * se), upper=defined(x + reach * se)
        )
        for name, x, se in zip(names, optimum.estimates, optimum.errors, strict=True)
    ]


class _Search:
    """Elements are those of the parameters, then the scalars derived from them."""

    def __init__(self, model: Model, posterior: "ProgramPosterior", monitor: Monitor) -> None:
        self._model, self._layout, self._clock = model, Layout(model), Clock(monitor, math.inf)
        self._clock.report(Progress("summarising", 0.0))
        self._rng = np.random.default_rng(posterior.recipe["seed"])
        self._map = CompiledModel(model, guided=False, parts=("prior", "likelihood"))
        if self._map.dimension > MOST_DIMENSIONS:
            raise LimitError(f"A mode can be found for at most {MOST_DIMENSIONS:,} free parameters.")
        sampled = {latent.array for latent in model.sampled}
        unsampled = {latent.array for latent in model.latents} - sampled
        derived = [part.variable.array for part in self._layout.derived]
        self._derived = [array for array in derived if unsampled.isdisjoint(upstream([array], model.defines))]
        self._derive = Forward(model.defines, self._derived, list(sampled))
        self._judged = np.flatnonzero(self._layout.judged)
        self.names = [self._layout.name_of(row) for row in self._judged.tolist()] + [a.name for a in self._derived]
        self._circular = np.zeros(len(self.names), np.bool_)
        self._circular[: len(self._judged)] = self._layout.circular(self._layout.stored)[self._judged]
        total = posterior.values.shape[1] * posterior.values.shape[2]
        chosen = np.arange(0, total, max(total // DRAWS, 1))
        variables = {array: x[..., chosen] for array, x in posterior.random_variables(sampled).items()}
        points = self._map.position_of(variables, len(chosen), self._rng).T
        self._points = points[np.abs(points).max(axis=1) < 1e100]
        if not _are_usable(self._points, posterior.recipe["reliable"]):
            self._points = self._map.starts(self._rng, 400)
        # An angle is a point in a plane, whose radius is the only random part of the way back to coordinates.
        one = self._map.variables(self._points[:1].T)
        twice = [self._map.position_of(one, 1, self._rng)[:, 0] for _ in range(2)]
        self._planes = np.flatnonzero(np.abs(twice[0] - twice[1]) > 0)
        self._frame = _frame_of(self._points)
        values = self._elements(self._points[:: max(len(self._points) // 500, 1)])
        low, high = np.quantile(np.nan_to_num(values), [0.16, 0.84], axis=1)
        self._spreads = np.where(high > low, (high - low) / 2, 1.0)

    def _elements(self, points: Floats) -> Floats:
        variables, count = self._map.variables(points.T), len(points)
        return np.vstack([self._layout.pack(variables, count)[self._judged], *self._derive(variables, count).values()])

    def _change(self, before: Floats, after: Floats) -> Floats:
        """Of every element, between two sets of points."""
        change = self._elements(after) - self._elements(before)
        change[self._circular] = np.angle(np.exp(1j * change[self._circular]))
        return change

    def _objective(self, parts: tuple[Part, ...]) -> Evaluate:
        target = self._map if "prior" in parts else CompiledModel(self._model, guided=False, parts=parts)
        chains = Chains(target, LANES, self._rng, self._clock)

        def with_unit_radii(points: Floats) -> tuple[Floats, Floats]:
            heights, gradients = chains.evaluate(points)
            pairs = points[..., self._planes].reshape(*points.shape[:-1], len(self._planes) // 2, 2)
            excess = np.square(pairs).sum(axis=-1, keepdims=True) - 1
            gradients[..., self._planes] -= (4 * RADIUS_PULL * excess * pairs).reshape(*points.shape[:-1], -1)
            return heights - RADIUS_PULL * np.square(excess).sum(axis=(-2, -1)), gradients

        return with_unit_radii if self._planes.size else chains.evaluate

    def optimum(self, parts: tuple[Part, ...], what: str) -> Optimum:
        evaluate, nothing = self._objective(parts), np.full(len(self.names), np.nan)
        count = min(STARTS if len(self._frame) <= MANY_DIMENSIONS else 1, len(self._points))
        heights = possible(evaluate(self._points)[0])
        # The best draw, and others at random, since the best few would all be in one mode.
        starts = [heights.argmax(), *np.linspace(0, len(heights) - 1, count - 1).astype(np.intp)]
        summits = [find_summit(evaluate, self._points[k], self._frame) for k in starts if heights[k] > -np.inf]
        if not summits:
            return Optimum(nothing, nothing, None, [f"No {what} was found: no draw of the fit has a finite density."])
        summits.sort(key=lambda summit: -summit.height)
        rising = {id(summit): names for summit in summits if (names := self._escaping(summit))}
        peaks = [summit for summit in summits if id(summit) not in rising]
        notes = [f"The density keeps rising towards extreme values of {names}" for names in rising.values()][:1]
        if not peaks:
            return Optimum(nothing, nothing, None, [f"{notes[0]}, so there is no {what}."])
        notes = [f"{note}, so the {what} given is only a local peak." for note in notes if peaks[0] is not summits[0]]
        best = peaks[0] if peaks[0].smooth else polish(evaluate, peaks[0], self._frame)
        found = self._read(best, what)
        for other in peaks[1:]:
            gaps = np.abs(self._change(best.point[None], other.point[None])[:, 0])
            if best.height - other.height < SAME_HEIGHT and (gaps > 0.1 * found.errors).any():
                names = self._named(gaps > 0.1 * found.errors)
                notes.append(f"The {what} is not unique: a peak of the same height has other values of {names}.")
                break
        return found._replace(notes=notes + found.notes)

    def _named(self, chosen: Flags) -> str:
        return listed([self.names[k] for k in np.flatnonzero(chosen)])

    def _responses(self, point: Floats, axes: Floats) -> Floats:
        """The derivative of each element along each axis."""
        if not len(axes):
            return np.zeros((len(self.names), 0))
        length = 10 * probe_length(point, self._frame)
        return self._change(point - length * axes, point + length * axes) / (2 * length)

    def _pinned(self, summit: Summit) -> Flags:
        """The parameters that are against a bound."""
        pinned: Flags = np.linalg.norm(self._responses(summit.point, summit.axes), axis=1) < PINNED * self._spreads
        pinned[len(self._judged) :] = False
        return pinned

    def _escaping(self, summit: Summit) -> str:
        """The parameters, if any, that ran to the edge of their range with the density still rising."""
        if summit.smooth:
            return ""
        moved = np.abs(self._change(summit.point[None], self._points[:1])[:, 0]) / self._spreads
        pinned = self._pinned(summit)
        if np.abs(summit.curvatures).max() > FUNNEL and not pinned.any():
            return self._named(moved >= 0.5 * np.nanmax(moved))
        return self._named((pinned & (pinned.sum() > summit.level.sum())) | (moved > 1e8))

    def _read(self, summit: Summit, what: str) -> Optimum:
        point, spreads, notes = summit.point, self._spreads, []
        estimates = self._elements(point[None])[:, 0]
        responses = self._responses(point, summit.axes)
        errors = np.linalg.norm(responses[:, summit.firm] / np.sqrt(summit.curvatures[summit.firm]), axis=1)
        if summit.level.any():
            free = np.linalg.norm(responses[:, summit.level], axis=1) > 10 * UNMOVED * spreads
            pinned = self._pinned(summit) & ~free
            for k in np.flatnonzero(pinned):  # The bound itself is only approached.
                estimates[k] = round(estimates[k], 8 - math.floor(math.log10(spreads[k]))) + 0.0
            estimates[free], errors[free | pinned] = np.nan, np.nan
            if pinned.any():
                errors[errors < UNMOVED * spreads] = np.nan
                notes.append(
                    f"The {what} of {self._named(pinned)} is on the boundary of its range, where a standard error has"
                    " no meaning. The other standard errors treat it as fixed."
                )
            if free.any():
                notes.append(
                    f"There is no single {what} of {self._named(free)}: the density is level in some direction, or"
                    " rises for ever towards a limit. Either the data do not identify it, or they are separated."
                )
        if not summit.smooth:
            errors[:] = np.nan
            notes.append(
                f"The density has a kink, a jump or a wall at the {what}, so there are no standard errors, and the"
                " estimates are only the best point found."
            )
        return Optimum(estimates, errors, defined(summit.height), notes)


def _are_usable(points: Floats, reliable: bool) -> bool:
    """Not if they never moved, or ran off along a ridge until doubles could not resolve its width."""
    if len(points) < 4 or not np.ptp(points, axis=0).all():
        return False
    return reliable or bool(np.abs(points).max() < 1e6)


def _frame_of(points: Floats) -> Floats:
    """Axes as long as the draws are wide, even where the draws are few."""
    dimension = points.shape[1]
    if len(points) < 2 * dimension + 20:
        return np.diag(points.std(axis=0))
    proposal = fit_proposal(points)
    return proposal.lengths[:, None] * proposal.axes.T * proposal.scale
