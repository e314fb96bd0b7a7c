"""The posterior of a conjugate model: a product of beta, Dirichlet, gamma and normal-gamma distributions."""

import math

import numpy as np
from scipy import special

from bayesd.arrays import Flags, Floats, Integers
from bayesd.distributions.drawing import log_gamma_draw
from bayesd.distributions.positive import TINY
from bayesd.exact.gaussian import Gaussian
from bayesd.exact.marginals import Beta, Marginals, PowerGamma, StudentT
from bayesd.exact.solution import NotExact, listed
from bayesd.exact.tally import UNSCALED, Tally
from bayesd.exact.terms import check_one_scale, expand, scales_differ
from bayesd.exact.unknowns import Unknown, Unknowns
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import ZERO, Array
from bayesd.ir.traverse import substitute
from bayesd.language.model import Model

PERFECT_FIT = 1e-28  # A share of the sum of squares that rounding alone would leave.


class Conjugate:
    """Each array of figures has an entry for every unknown, which means something only for those of its own kind."""

    def __init__(self, model: Model) -> None:
        check_one_scale(model)
        unknowns = Unknowns(model)
        terms = expand(model, unknowns)
        self._unknowns, count = unknowns.of, unknowns.number()
        self._power = np.ones(count)
        self._kinds = {domain: np.zeros(count, np.bool_) for domain in ("real", "positive", "unit", "simplex")}
        for unknown in self._unknowns.values():
            own = unknown.numbers[unknown.numbers >= 0]
            self._kinds[unknown.domain][own], self._power[own] = True, terms.powers.get(unknown, 1.0)
        self._real, self._positive, self._unit, self._simplex = map(np.flatnonzero, self._kinds.values())
        tally = Tally(terms, count)
        self._refuse((tally.of_rest != 0) & ~self._kinds["unit"], "the density is not of a conjugate form in {}")
        # The beta(a, b), the Dirichlet(a) or the gamma(a, b) of x^power.
        self._a, self._b = tally.of_log + 1, np.where(self._kinds["positive"], tally.rate, tally.of_rest + 1)
        self.log_evidence = tally.constant
        if self._real.size:
            self._integrate_real(tally)
        self._a /= self._power
        if self._simplex.size:
            self._integrate_simplexes(model)
        proper = (self._a > 0) & (self._b > 0) & np.isfinite(self._a + self._b)
        self._refuse(~proper, "the posterior of {} is improper or has no density")
        a, b = self._a[self._positive], self._b[self._positive]
        self.log_evidence += float(
            (special.gammaln(a) - a * np.log(b) - np.log(abs(self._power[self._positive]))).sum()
        )
        self.log_evidence += float(special.betaln(self._a[self._unit], self._b[self._unit]).sum())
        if not math.isfinite(self.log_evidence):
            raise NotExact("its density is zero or undefined at these data")

    def _owners(self, marked: Flags) -> list[Unknown]:
        return [unknown for unknown in self._unknowns.values() if marked[unknown.numbers[unknown.numbers >= 0]].any()]

    def _refuse(self, marked: Flags, reason: str) -> None:
        if marked.any():
            raise NotExact(reason.format(listed(self._owners(marked))))

    def _integrate_real(self, tally: Tally) -> None:
        """Given its scale they are normal, and integrating them out leaves that scale's density in its family."""
        design, count = tally.design, self._a.size
        if design is None or not (np.isfinite(design.values).all() and np.isfinite(design.offsets).all()):
            raise NotExact(f"the posterior of {listed(self._owners(self._kinds['real']))} is not normal")
        scales, self._scale = tally.scale_of_row[design.rows], np.full(count, UNSCALED)
        self._scale[design.columns] = scales
        if (differing := self._scale[design.columns] != scales).any():
            raise scales_differ(self._owners(np.bincount(design.columns[differing], minlength=count) > 0))
        self._place = np.cumsum(self._kinds["real"]) - 1
        self._gaussian = gaussian = Gaussian(design._replace(columns=self._place[design.columns]), self._real.size)
        squares, before = (
            np.bincount(tally.scale_of_row + 1, np.square(rows), count + 1)
            for rows in (gaussian.residuals, design.offsets)
        )
        self._b += 0.5 * np.where(squares > PERFECT_FIT * before, squares, 0)[1:]
        self._a -= 0.5 * self._power * np.bincount(self._scale[self._real] + 1, minlength=count + 1)[1:]
        self.log_evidence += 0.5 * (self._real.size * math.log(math.tau) - gaussian.log_determinant - float(squares[0]))

    def _integrate_simplexes(self, model: Model) -> None:
        first = np.zeros(self._a.size, np.int64)
        for latent in model.sampled:
            if (unknown := self._unknowns[latent.array]).domain == "simplex":
                rows = Frame().instances(latent.written_loops, latent.when)
                start = substitute(latent.target, dict.fromkeys(latent.event, ZERO))
                first[unknown.numbers[rows.offsets(latent.target)]] = unknown.numbers[rows.offsets(start)]
        # The elements of one simplex are numbered one after another.
        _, self._starts, self._group = np.unique(first[self._simplex], return_index=True, return_inverse=True)
        alpha = self._a[self._simplex]
        totals = np.add.reduceat(alpha, self._starts)
        self._b[self._simplex] = totals[self._group] - alpha
        self.log_evidence += float(special.gammaln(alpha).sum() - special.gammaln(totals).sum())

    def marginals(self, array: Array, offsets: Integers) -> Marginals | None:
        unknown = self._unknowns.get(array)
        if unknown is None or ((numbers := unknown.numbers[offsets]) < 0).any():
            return None
        if unknown.domain == "positive":
            return PowerGamma(self._a[numbers], self._b[numbers], float(self._power[numbers[0]]))
        if unknown.domain != "real":
            return Beta(self._a[numbers], self._b[numbers])
        place, scale = self._place[numbers], self._scale[numbers]
        variance = self._gaussian.variance[place] * np.where(scale == UNSCALED, 1, self._b[scale] / self._a[scale])
        nu = np.where(scale == UNSCALED, np.inf, 2 * self._a[scale])
        return StudentT(nu, self._gaussian.mean[place], np.sqrt(variance))

    def draw(self, rng: np.random.Generator, count: int) -> dict[Array, Floats]:
        drawn = np.empty((self._a.size + 1, count))
        drawn[-1] = np.nan  # For the elements that are not unknowns.
        if (own := self._unit).size:
            shares = rng.beta(self._a[own, None], self._b[own, None], (own.size, count))
            drawn[own] = np.clip(shares, TINY, np.nextafter(1, 0))
        if (own := self._simplex).size:
            logs = self._log_gammas(rng, own, count)
            weights = np.exp(logs - np.maximum.reduceat(logs, self._starts)[self._group])
            drawn[own] = np.maximum(weights / np.add.reduceat(weights, self._starts)[self._group], TINY)
        if (own := self._positive).size:
            logs = self._log_gammas(rng, own, count) - np.log(self._b[own, None])
            drawn[own] = np.clip(np.exp(logs / self._power[own, None]), TINY, 1 / TINY)
        if (own := self._real).size:
            deviations, scale = self._gaussian.deviations(rng, count), self._scale[own]
            scaled = scale != UNSCALED
            deviations[scaled] *= drawn[scale[scaled]] ** (-0.5 * self._power[scale[scaled], None])
            drawn[own] = self._gaussian.mean[:, None] + deviations
        return {array: drawn[unknown.numbers].reshape(*array.shape, count) for array, unknown in self._unknowns.items()}

    def _log_gammas(self, rng: np.random.Generator, numbers: Integers, count: int) -> Floats:
        return log_gamma_draw(rng, np.broadcast_to(self._a[numbers, None], (numbers.size, count)))
