"""The marginal likelihood of a model whose discrete parameters were sampled.

A change of variables makes the joint posterior continuous and roughly normal, so that ordinary bridge sampling can
take its integral. Each discrete element becomes a normal score, cut into one interval for each of its values, as in
the randomised quantile residuals of Dunn and Smyth (1996). The continuous parameters are standardised by a Laplace
approximation given the discrete ones. Both maps are exact however poorly they fit, which only widens the error.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr, ndtri

from bayesd.analysis.bridge import Estimate, bridge
from bayesd.arrays import Floats
from bayesd.discrete.conditioning import Conditioned
from bayesd.discrete.summing import sum_out
from bayesd.discrete.target import JointDensity
from bayesd.progress import Monitor, Progress, unwatched

if TYPE_CHECKING:
    from bayesd.programs.posterior import ProgramPosterior

MOST_DRAWS, MOST_VALUES = 8000, 1 << 24
MOST_BINS = 200
UNSEEN = 0.5  # Draws added to each element's histogram, spread over its bins.
GUIDE_POINTS, GUIDE_ROUNDS = 32, 2
LARGEST_LAPLACE, LARGEST_ITERATED = 80, 12  # Dimensions.
NEWTON_STEPS = 2
NUDGE, LONGEST_STEP = 1e-3, 4.0  # In posterior sds.
CACHED_VALUES = 1 << 24


def log_evidence(posterior: "ProgramPosterior", monitor: Monitor = unwatched) -> Estimate:
    """Whatever can be summed out is, first."""
    summed = sum_out(posterior.model)
    model = summed.model if summed else posterior.model
    joint, rng = JointDensity(Conditioned(model)), np.random.default_rng(posterior.recipe["seed"])
    size, chains, draws = posterior.values.shape
    kept = posterior.values[:, :, :: math.ceil(chains * draws / min(MOST_DRAWS, MOST_VALUES / size))]
    variables = posterior.layout.unpack(kept.reshape(len(kept), -1), {latent.array for latent in model.sampled})
    count, half = kept[0].size, max(kept.shape[2] // 2, 1)
    points = joint.points_of(variables, count, rng).reshape(-1, *kept.shape[1:])
    # As in `bridge`, only the first half of each chain shapes anything.
    for _ in range(GUIDE_ROUNDS if joint.tunable else 0):
        early = points[:, :, :half].reshape(len(points), -1)
        joint.retune(early[:, np.linspace(0, early.shape[1] - 1, GUIDE_POINTS).astype(np.intp)], rng)
        points = joint.points_of(variables, count, rng).reshape(points.shape)
    early, dimension = points[:, :, :half].reshape(len(points), -1), joint.dimension
    if not np.isfinite(points).all() or not np.ptp(early[:dimension], axis=1).all():
        return Estimate(None, None, False, ["A parameter never moved or has infinite draws."])
    position, codes = np.split(points.reshape(len(points), count), [dimension])
    bounds = joint.given.lower, joint.given.upper
    margins = [_Margin(*each) for each in zip(early[dimension:], codes, *bounds, strict=True)]
    laplace = _Laplace(joint, early, monitor)

    def log_density(rows: Floats) -> Floats:
        standard, scores = np.split(rows.T, [dimension])
        decoded = np.array([margin.decode(row) for margin, row in zip(margins, scores, strict=True)])
        placed, log_volume = laplace.place(standard, decoded[:, 0])
        values = joint.evaluate(np.concatenate([placed, decoded[:, 0]]))[0]
        return np.asarray(values + log_volume + decoded[:, 1].sum(axis=0))

    with np.errstate(all="ignore"):
        scores = np.array([margin.encode(row, rng) for margin, row in zip(margins, codes, strict=True)])
        mapped = np.concatenate([laplace.standardise(position, codes), scores]).reshape(points.shape)
        estimate = bridge(log_density, mapped, rng, monitor)
    if estimate.reliable:
        return estimate
    advice = "Discrete parameters that cannot be summed out make the marginal likelihood harder to estimate."
    return replace(estimate, notes=[*estimate.notes, advice])


class _Margin:
    """A smoothed histogram of one element, which reaches past all its draws."""

    def __init__(self, early: Floats, codes: Floats, lower: float, upper: float) -> None:
        reach = np.ceil(np.ptp(codes) / 2) + 2
        self.first, last = max(lower, codes.min() - reach), min(upper, codes.max() + reach)
        self.width = math.ceil((last - self.first + 1) / MOST_BINS)
        bins = int((last - self.first) // self.width) + 1
        counts = np.bincount(((early - self.first) // self.width).astype(np.intp), minlength=bins).astype(np.float64)
        if (blur := 0.15 * early.std() / self.width) > 0.5:
            counts = gaussian_filter1d(counts, blur)
        self.chances = (counts + UNSEEN / bins) / (counts.sum() + UNSEEN)
        self.edges, self.upper = np.r_[0, np.cumsum(self.chances)], upper

    def encode(self, codes: Floats, rng: np.random.Generator) -> Floats:
        place = (codes - self.first + rng.random(codes.size)) / self.width
        return np.asarray(ndtri(np.interp(place, np.arange(self.edges.size), self.edges)))

    def decode(self, scores: Floats) -> tuple[Floats, Floats]:
        """The codes, and the log of the factor that turns their probabilities into densities of the scores."""
        place = np.interp(ndtr(scores), self.edges, np.arange(self.edges.size))
        place = np.minimum(place, self.chances.size - 0.5 / self.width)
        codes, chances = self.first + np.floor(place * self.width), self.chances[place.astype(np.intp)] / self.width
        log_factor = -0.5 * (scores**2 + math.log(math.tau)) - np.log(chances)
        return np.minimum(codes, self.upper), np.where(codes <= self.upper, log_factor, -np.inf)


class _Laplace:
    """For each setting of the codes, a centre and a square root of a covariance. Both depend on the codes alone."""

    def __init__(self, joint: JointDensity, early: Floats, monitor: Monitor) -> None:
        self.joint, self.monitor, self.dimension = joint, monitor, joint.dimension
        position, codes = np.split(early, [self.dimension])
        self.mean, self.sd, self.typical = position.mean(axis=1), position.std(axis=1), codes.mean(axis=1)
        self.slopes = np.zeros((len(codes), self.dimension))
        if 10 * len(codes) < early.shape[1]:
            self.slopes = np.linalg.lstsq(codes.T - self.typical, position.T - self.mean)[0]
        self._cache: dict[bytes, tuple[Floats, Floats]] = {}

    def _start(self, codes: Floats) -> Floats:
        return np.asarray(self.mean + (codes - self.typical) @ self.slopes)

    def _gradients(self, centres: Floats, codes: Floats) -> Floats:
        """In units of `sd`, for centres (settings, ..., dimension) and codes (settings, elements)."""
        rows = centres.reshape(-1, self.dimension)
        points = np.concatenate([rows, np.repeat(codes, len(rows) // len(codes), axis=0)], axis=1)
        gradients = self.joint.evaluate(points.T)[1].T.reshape(centres.shape) * self.sd
        return np.asarray(np.nan_to_num(gradients, posinf=0, neginf=0))

    def _fit(self, codes: Floats) -> tuple[Floats, Floats]:
        centres, nudges = self._start(codes), NUDGE * np.diag(self.sd)
        for _ in range(3 if self.dimension <= LARGEST_ITERATED else 1):
            rise = self._gradients(centres, codes)[:, None] - self._gradients(centres[:, None] + nudges, codes)
            roots = np.array([_inverse_root((matrix + matrix.T) / (2 * NUDGE)) for matrix in rise])
            for _ in range(NEWTON_STEPS):
                step = (roots @ (self._gradients(centres, codes)[:, None] @ roots).mT)[..., 0]
                centres = centres + self.sd * step / np.maximum(np.abs(step).max(axis=1) / LONGEST_STEP, 1)[:, None]
        return centres, self.sd[:, None] * roots

    def _frames(self, codes: Floats) -> tuple[Floats, Floats]:
        """Centres (count, dimension) and triangular roots (count, dimension, dimension)."""
        if len(self._cache) * (self.dimension**2 + len(codes)) > CACHED_VALUES:
            self._cache.clear()
        keys = [(row + 0.0).tobytes() for row in codes.T]
        if new := {key: k for k, key in enumerate(keys) if key not in self._cache}:
            self._cache.update(zip(new, zip(*self._fit(codes.T[list(new.values())]), strict=True), strict=True))
        return np.array([self._cache[key][0] for key in keys]), np.array([self._cache[key][1] for key in keys])

    def place(self, standard: Floats, codes: Floats) -> tuple[Floats, Floats | float]:
        """Coordinates, and the log Jacobian."""
        if not 0 < self.dimension <= LARGEST_LAPLACE:
            return self._start(codes.T).T + standard, 0.0
        centres, roots = self._frames(codes)
        placed = centres + (roots @ standard.T[..., None])[..., 0]
        return placed.T, np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)

    def standardise(self, position: Floats, codes: Floats) -> Floats:
        if not 0 < self.dimension <= LARGEST_LAPLACE:
            return position - self._start(codes.T).T
        found = np.empty_like(position)
        for start in range(0, position.shape[1], 128):
            self.monitor(Progress("summarising", 0.0))
            centres, roots = self._frames(codes[:, (part := slice(start, start + 128))])
            found[:, part] = np.linalg.solve(roots, (position[:, part].T - centres)[..., None])[..., 0].T
        return found


def _inverse_root(curvature: Floats) -> Floats:
    """An upper triangular R with R Rᵀ = curvature⁻¹. A curvature that is not positive gives way to its diagonal."""
    factor, failed = dpotrf(curvature)
    if not failed:
        root, failed = dtrtri(factor)
    if failed or not np.abs(root).max() < 1e3:
        return np.diag(np.maximum(curvature.diagonal(), 1) ** -0.5)
    return np.asarray(root)
