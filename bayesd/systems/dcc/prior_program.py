"""The priors as a program, which gives the sampler its coordinates.

A prior that is cut to shared constraints is sampled in turn: each parameter is uniform over the room that those before
it leave, and the width of that room is put back as a weight. So the density is the product of the priors, and no
trajectory meets a wall.

The program also has inputs, as parameters with flat priors: `Qbar` and `Nbar`, on which the room for the dynamics
depends, and `slope`, the gradient of the likelihood, which the program's own gradient carries back to the coordinates.
"""

import math
from collections.abc import Iterator

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.language.writing import write_number
from bayesd.systems.dcc import constraints, diagonal
from bayesd.systems.dcc.likelihood import Likelihood, parts
from bayesd.systems.dcc.parameters import COUPLED, RANGES, Parameters

LARGEST_G = 10  # It could be this large only if falls held under 1% of the variance.


class PriorProgram:
    """Of the `sampled` places, with the others at `point`. A `likelihood` standardised there guides the coordinates."""

    def __init__(self, parameters: Parameters, sampled: Integers, point: Floats, likelihood: Likelihood | None) -> None:
        self.sampled, self._parameters, self._sampled = sampled, parameters, sampled.tolist()
        self.has_margins = bool(np.isin(parameters.margins, sampled).any())
        self._ends = np.where(np.isin(np.arange(len(point)), sampled), constraints.box(parameters, sampled), point)
        self._terms = {place: f"({write_number(value)})" for place, value in enumerate(point)}
        for place in self._sampled:
            first = parameters.places[kind := parameters.kinds[place]][0]
            self._terms[place] = f"{kind}_{place - first + 1}" if parameters.variables[kind].array.shape else kind
        self.reads_moments, self._diagonals = False, ""
        self.data = {"contrasts": diagonal.contrasts(parameters.series)}
        self._levelled = [x for x in parameters.margins[2] if likelihood and tuple(self._ends[:, x]) == RANGES["omega"]]
        if likelihood:
            self._precision = 2 / math.sqrt(likelihood.returns.shape[1])
            weights = np.square(likelihood.variances[:, :1] / likelihood.variances)  # Calm rows say most about omega.
            self._typical = np.average(np.square(likelihood.residuals), axis=1, weights=weights)
        lines = [line for place in self._sampled for line in self._separate(place)]
        lines += [line for column in parameters.margins.T for line in self._margin(*column[3:6])]
        moving = "".join(name for name, row in zip("ABG", parameters.dynamics, strict=True) if row[0] in sampled)
        if has_wall(parameters, sampled):
            lines += self._walled()
        elif moving and parameters.diagonal:
            self._diagonals = moving
            lines += self._diagonal()
        elif moving:
            lines += self._scalar(*parameters.dynamics[:, 0])
        if self.reads_moments:
            size = f"1:{parameters.series}"
            lines.append(f"Qbar[{size}, {size}] ~ flat(); Nbar[{size}, {size}] ~ flat()")
        lines.append(f"slope[1:{len(sampled)}] ~ flat()")
        lines += [f"log_likelihood += slope[{k + 1}] * {self._terms[place]}" for k, place in enumerate(self._sampled)]
        self.code = "\n".join(lines)

    def latents(self, points: Floats, moments: Floats) -> dict[str, Floats]:
        """The program's random variables at `points`, by name. Those and `moments` end with an axis of draws."""
        count, dynamics = points.shape[1], parts(points, self._parameters.series).dynamics
        found = {self._terms[place]: points[place] for place in self._sampled}
        found |= dict(zip(("Qbar", "Nbar"), moments, strict=True))
        found |= diagonal.latents(self._diagonals, dynamics, moments) if self._diagonals else {}
        for place in self._levelled:
            omega, alpha, gamma, beta = points[self._parameters.margins[2:6, self._series(place)]]
            width = self._precision * (1 - beta)
            excess = omega / (self._typical[self._series(place)] * width)
            found[f"level_{self._terms[place]}"] = (
                excess + np.log(-np.expm1(-excess)) - (1 - alpha - gamma / 2 - beta) / width
            )
        return found | {"slope": np.zeros((len(self._sampled), count))}

    def _separate(self, place: int) -> Iterator[str]:
        if place in self._levelled:
            yield from self._level(place)
        elif self._parameters.kinds[place] not in COUPLED:
            yield f"{self._terms[place]} ~ {self._parameters.density(place)}"

    def _series(self, place: int) -> int:
        return place % self._parameters.series

    def _level(self, place: int) -> Iterator[str]:
        """The data tie omega to a typical variance times 1 - persistence, give or take a share of 1 - beta.

        On a log scale that is a funnel. So the coordinate is the departure in those units, bent to keep omega positive.
        """
        omega, alpha, gamma, beta = (self._terms[x] for x in self._parameters.margins[2:6, self._series(place)])
        width, variance = f"({self._precision} * (1 - {beta}))", write_number(self._typical[self._series(place)])
        excess = f"(level_{omega} + (1 - {alpha} - {gamma} / 2 - {beta}) / {width})"
        yield f"level_{omega} ~ flat(); {omega} = {variance} * {width} * softplus({excess})"
        yield f"log_prior += log({variance} * {width}) - softplus(-{excess})"
        yield f"log_prior += log_density({omega}, {self._parameters.density(place)})"

    def _density(self, place: int) -> str:
        text = self._parameters.priors[place].text
        return f"log_density({self._terms[place]}, {text})" if text else "0"

    def _in_room(self, place: int, above: str = "-inf", below: str = "inf") -> Iterator[str]:
        if place in self._sampled:
            lower, upper = (write_number(end) for end in self._ends[:, place])
            lower, upper = f"max({lower}, {above})", f"min({upper}, {below})"
            yield f"{self._terms[place]} ~ uniform({lower}, {upper})"
            yield f"log_prior += log({upper} - {lower}) + {self._density(place)}"

    def _least(self, place: int) -> str:
        return f"({write_number(self._ends[0, place])})"

    def _margin(self, alpha: int, gamma: int, beta: int) -> Iterator[str]:
        news, falls, room = self._terms[alpha], self._terms[gamma], f"(1 - {self._least(beta)})"
        most = f"min({room} - {self._least(gamma)} / 2, 2 * {room})"
        yield from self._in_room(alpha, write_number(-self._ends[1, gamma]), most)
        yield from self._in_room(gamma, f"-{news}", f"2 * ({room} - {news})")
        yield from self._in_room(beta, below=f"1 - {news} - {falls} / 2")

    def _largest_eigenvalue(self, name: str, matrix: str) -> str:
        self.reads_moments = True
        return f"whiten = inverse(cholesky(Qbar)); {name} = max(eigenvalues(whiten @ ({matrix}) @ transpose(whiten)))"

    def _delta(self, g: int) -> str:
        return self._largest_eigenvalue("delta", "Nbar") if self._ends[1, g] > 0 else "delta = 1"

    def _scalar(self, a: int, b: int, g: int) -> Iterator[str]:
        room, news = f"1 - {self._least(b)}", self._terms[a]
        yield self._delta(g)
        yield from self._in_room(a, below=f"{room} - delta * {self._least(g)}")
        yield from self._in_room(g, below=f"({room} - {news}) / delta")
        yield from self._in_room(b, below=f"1 - {news} - delta * {self._terms[g]}")

    def _diagonal(self) -> Iterator[str]:
        self.reads_moments, dynamics = True, self._parameters.dynamics
        yield self._delta(dynamics[2, 0])
        yield from diagonal.statements(self._diagonals, self._parameters.series, not self._parameters.pools_diagonals)
        for name in self._diagonals:
            for k, place in enumerate(self._parameters.places[name]):
                yield f"{self._terms[place]} = {name}[{k + 1}]; log_prior += {self._density(place)}"

    def _walled(self) -> Iterator[str]:
        for name, row in zip(diagonal.MOMENTS, self._parameters.dynamics, strict=True):
            for place in row:
                yield from self._in_room(place, below=str(LARGEST_G))
            yield f"{name} = [{', '.join(self._terms[place] for place in row)}]"
        taken = " + ".join(f"outer({name}, {name}) * {moment}" for name, moment in diagonal.MOMENTS.items())
        yield self._largest_eigenvalue("persistence", taken)
        yield "log_prior += where(persistence < 1, 0, -inf)"


def has_wall(parameters: Parameters, sampled: Integers) -> bool:
    """Whether priors with bounds, or fixed numbers, cut into the region that `diagonal.py` has coordinates for."""
    if not (parameters.diagonal and np.isin(parameters.dynamics, sampled).any()):
        return False
    ends = constraints.box(parameters, sampled)
    return any(
        ends[:, row].any() and np.not_equal(ends[:, row].T, RANGES[name]).any()
        for name, row in zip("ABG", parameters.dynamics, strict=True)
    )
