"""Coordinates for hierarchical effects that are centred, non-centred or anything between, element by element.

Each effect has a *guide*: a Gaussian stand-in, exp(shift * x - precision * x^2 / 2), for what the rest of the model
says about it. Its coordinate is the effect standardised under prior times guide (Kleppe, 2019). A guide of zero is the
non-centred form and a sharp one is the centred form. Where the likelihood is Gaussian the coordinates are independent
standard normals, which is to integrate the effects out and draw them exactly. Any guide gives the same posterior, and
guides are inputs of the compiled code, so warm-up can fit them without a new compile.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bayesd.distributions import Distribution
from bayesd.distributions.real import standard_normal, standard_t
from bayesd.ir.algebra import slope
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import TRUE, ZERO, Array, Expr, data, extent, index
from bayesd.ir.functions import equal, exp, log, sqrt, square, total, where
from bayesd.ir.statements import Define, Score, Statement
from bayesd.ir.tensor import Tensor, cholesky, solve_lower, solve_lower_transposed
from bayesd.ir.traverse import postorder, replace, substitute, transform
from bayesd.language.model import Latent

SCALE_NAMES = {"normal": ("mean", "sd"), "lognormal": ("mu", "sigma"), "student_t": ("loc", "scale")}
LARGEST_FULL_EVENT = 6  # Up to here, a guide has a full precision matrix for each vector of effects.
LARGEST_COUPLED_GROUP = 48  # And so has a group of scalar effects that enter through a matrix product.
LOG_2PI = float(np.log(2 * np.pi))


@dataclass(frozen=True)
class Guide:
    """Arrays with one element for each element of an effect. `precision` has a further axis, over its block."""

    effect: Array  # On the scale where its prior is Gaussian. Its adjoint leaves that prior out.
    nudge: Array  # Added to `effect`, to measure curvature. Otherwise zero.
    shift: Array
    precision: Array

    @property
    def block(self) -> int:
        return self.precision.shape[-1]

    @property
    def inputs(self) -> list[Array]:
        return [self.nudge, self.shift, self.precision]


@dataclass
class Placement:
    """Statements from coordinates to a variable, what they add to the density, and statements back again."""

    forward: list[Define] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    inverse: list[Define] = field(default_factory=list)


def is_effect(latents: Sequence[Latent]) -> bool:
    """Whether a variable has a Gaussian-like prior that depends on other parameters."""
    kinds = {latent.source.name for latent in latents}
    if kinds == {"multi_normal"}:
        whole_rows = all(latent.target.args[-1] is latent.event[0] for latent in latents)
        fits = whole_rows and all(
            "chol" in latent.source.arguments and extent(latent.event[0]) == latent.array.shape[-1]
            for latent in latents
        )
    else:
        fits = kinds == {"lognormal"} or kinds <= {"normal", "student_t"}
    return fits and any(latent.reads for latent in latents)


def standard_density(source: Distribution, standard: Expr) -> Expr:
    """The log density of an effect in units of its prior."""
    return (
        standard_t(source.arguments["nu"], square(standard))
        if source.name == "student_t"
        else standard_normal(standard)
    )


def _define(statement: Statement, target: Expr, value: Expr, inner: tuple[Expr, ...] = ()) -> Define:
    return Define(target, value, True, loops=statement.loops + inner, when=statement.when, place=statement.place)


def _score(statement: Statement, value: Expr) -> Score:
    return Score(value, loops=statement.loops, when=statement.when, place=statement.place)


class Effect(Placement):
    """One variable. `coordinates` gives each of its statements' elements a load from the vector of coordinates."""

    def __init__(
        self, latents: Sequence[Latent], coordinates: Sequence[Tensor], coupled: bool, has_others: bool
    ) -> None:
        super().__init__()
        first, array = latents[0], latents[0].array
        self._array, self._logged = array, first.source.name == "lognormal"
        recurrent = any(array in latent.reads for latent in latents)
        whole = len(latents) == 1 and first.when is TRUE and first.target.args == first.loops and len(first.loops) == 1
        coupled &= whole and first.source.name == "normal" and not recurrent and array.size <= LARGEST_COUPLED_GROUP
        coupled &= first.iterations == array.size
        full = coupled or (bool(first.event) and array.shape[-1] <= LARGEST_FULL_EVENT)
        precision = Array("precision", (*array.shape, array.shape[-1] if full else 1))
        precision.lower = -np.inf if full else 0.0
        self.guide = Guide(self._like("effect"), self._like("nudge"), self._like("shift"), precision)
        # A recurrence runs on a copy, so that the guide sees the gradient of the rest of the model alone.
        self._own = self._like("own") if recurrent and not (has_others or self._logged) else None
        self._later = self._messages(latents) if self._own and not first.event else None
        for latent, free in zip(latents, coordinates, strict=True):
            if coupled:
                self._place_coupled(latent, free)
            elif latent.event:
                self._place_vector(latent, free)
            else:
                self._place_scalar(latent, free.at(0))

    def _like(self, name: str) -> Array:
        return Array(f"{self._array.name}_{name}", self._array.shape)

    def _from_own(self, root: Expr) -> Expr:
        own = self._own
        if own is None:
            return root
        return transform(
            root, lambda e: own[e.args] if e.payload is self._array else e, lambda e: self._array in e.reads
        )

    def _publish(self, statement: Statement, at: tuple[Expr, ...], value: Expr, inner: tuple[Expr, ...] = ()) -> None:
        if self._own is not None:
            self.forward.append(_define(statement, self._own[at], self._from_own(value), inner))
            value = self._own[at]
        effect = self.guide.effect[at]
        self.forward.append(_define(statement, effect, value + self.guide.nudge[at], inner))
        visible = exp(effect) if self._logged else effect
        self.forward.append(Define(self._array[at], visible, loops=statement.loops + inner, when=statement.when))

    def _belief(self, at: tuple[Expr, ...]) -> tuple[Expr, Expr]:
        """The shift and precision of an element's guide, with those of all that follow it in a chain."""
        shift, precision = self.guide.shift[at], self.guide.precision[(*at, 0)]
        if self._later is None:
            return shift, precision
        has_next, later_shift, later_precision = (array[at] for array in self._later)
        return shift + where(has_next, later_shift, 0), precision + where(has_next, later_precision, 0)

    def _messages(self, latents: Sequence[Latent]) -> tuple[Array, Array, Array] | None:
        """A backward information filter, if each element's mean is linear in one earlier element."""
        linked = [latent for latent in latents if self._array in latent.reads]
        latent = linked[0]
        mean, sd = (latent.source.arguments[name] for name in SCALE_NAMES[latent.source.name])
        earlier = [e for e in postorder([mean]) if e.op == "load" and e.payload is self._array]
        if len(linked) > 1 or len(earlier) != 1 or self._array in sd.reads or any(v.args[0].free for v in latent.loops):
            return None
        gain, frame = slope(mean, earlier[0]), Frame().instances(latent.loops, latent.when)
        if gain is None or (children := np.bincount(frame.offsets(earlier[0]), minlength=self._array.size)).max() > 1:
            return None
        later = (
            data("has_next", children.reshape(self._array.shape)),
            self._like("later_shift"),
            self._like("later_precision"),
        )
        self._later, later[2].lower = later, 0.0
        shift, precision = self._belief(latent.target.args)
        kept = gain * (1 / (1 + precision * square(sd)))
        values = kept * (shift - precision * replace(mean, {earlier[0]: ZERO})), kept * gain * precision
        loops = tuple(index(variable.args[0]) for variable in latent.loops)
        backwards = partial(substitute, values={v: v.args[0] - 1 - w for v, w in zip(latent.loops, loops, strict=True)})
        for array, value in zip(later[1:], values, strict=True):
            message = Define(
                backwards(array[earlier[0].args]), backwards(value), True, loops=loops, when=backwards(latent.when)
            )
            self.forward.append(message)
            self.inverse.append(message)
        return later

    def _place_scalar(self, latent: Latent, free: Expr) -> None:
        at, source = latent.target.args, latent.source
        mean, sd = (source.arguments[name] for name in SCALE_NAMES[source.name])
        shift, precision = self._belief(at)
        # In units of the prior, the effect's sd under prior times guide, and the effect itself.
        spread, standard = (
            Array(f"{self._array.name}_{name}", tuple(map(extent, latent.loops)))[latent.loops]
            for name in ("spread", "standard")
        )
        narrowing = 1 / sqrt(1 + precision * square(sd))
        pull = spread * sd * (shift - precision * mean)
        self.forward.append(_define(latent, spread, self._from_own(narrowing)))
        self.forward.append(_define(latent, standard, self._from_own(spread * (free + pull))))
        self._publish(latent, at, mean + sd * standard)
        x = log(latent.target) if self._logged else latent.target
        self.scores.append(_score(latent, self._from_own(standard_density(source, standard) + log(spread))))
        self.inverse += [_define(latent, spread, narrowing), _define(latent, free, (x - mean) / sd / spread - pull)]

    def _place_vector(self, latent: Latent, free: Tensor) -> None:
        mean, chol = latent.source.arguments["mean"], latent.source.arguments["chol"]
        self._place_block(latent, latent.target.args[:-1], free, mean, _Triangular(chol))

    def _place_coupled(self, latent: Latent, free: Tensor) -> None:
        def over_group(x: Expr) -> Tensor:
            return Tensor(latent.loops[0].args, lambda k: substitute(x, {latent.loops[0]: k}))

        mean, sd = (over_group(latent.source.arguments[name]) for name in SCALE_NAMES["normal"])
        self._place_block(Statement(place=latent.place), (), over_group(free.at(0)), mean, _Diagonal(sd))

    def _place_block(
        self, statement: Statement, row: tuple[Expr, ...], free: Tensor, mean: Tensor, root: "_Diagonal | _Triangular"
    ) -> None:
        """With L the root of the prior's covariance and P the guide's precision, C C' = I + L' P L."""
        guide, (size,) = self.guide, free.shape

        def each(function: Callable[[Expr], Expr]) -> Tensor:
            return Tensor([size], function)

        def weigh(x: Tensor) -> Tensor:
            if guide.block == 1:
                return each(lambda i: guide.precision[(*row, i, 0)] * x.at(i))
            return each(lambda i: total(size, lambda k: guide.precision[(*row, i, k)] * x.at(k)))

        def information(i: Expr, j: Expr) -> Expr:
            if isinstance(root, _Diagonal):
                return root.sd.at(i) * guide.precision[i, j] * root.sd.at(j)
            return root.transposed_times(weigh(root.column(j))).at(i)

        factor = cholesky(Tensor([size, size], lambda i, j: equal(i, j) + information(i, j)))
        pull = solve_lower(factor, root.transposed_times(each(lambda i: guide.shift[(*row, i)] - weigh(mean).at(i))))
        standard = solve_lower_transposed(factor, each(lambda i: free.at(i) + pull.at(i)))
        k = index(size)
        self._publish(statement, (*row, k), mean.at(k) + root.times(standard).at(k), (k,))
        density = total(size, lambda i: -0.5 * square(standard.at(i)) - log(factor.at(i, i)) - 0.5 * LOG_2PI)
        self.scores.append(_score(statement, self._from_own(density)))
        recovered = root.solve(each(lambda i: self._array[(*row, i)] - mean.at(i)))
        coordinate = _Triangular(factor).transposed_times(recovered).at(k) - pull.at(k)
        self.inverse.append(_define(statement, free.at(k), coordinate, (k,)))


@dataclass(frozen=True)
class _Diagonal:
    sd: Tensor

    def times(self, x: Tensor) -> Tensor:
        return Tensor(x.shape, lambda k: self.sd.at(k) * x.at(k))

    transposed_times = times

    def solve(self, x: Tensor) -> Tensor:
        return Tensor(x.shape, lambda k: x.at(k) / self.sd.at(k))


@dataclass(frozen=True)
class _Triangular:
    lower: Tensor

    def column(self, j: Expr) -> Tensor:
        return Tensor(self.lower.shape[:1], lambda i: self.lower.at(i, j))

    def times(self, x: Tensor) -> Tensor:
        return Tensor(x.shape, lambda i: total(i + 1, lambda k: self.lower.at(i, k) * x.at(k)))

    def transposed_times(self, x: Tensor) -> Tensor:
        last = x.shape[0] - 1
        return Tensor(x.shape, lambda j: total(last + 1 - j, lambda k: self.lower.at(last - k, j) * x.at(last - k)))

    def solve(self, x: Tensor) -> Tensor:
        return solve_lower(self.lower, x)
