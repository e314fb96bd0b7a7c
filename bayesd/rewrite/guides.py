"""Fitting a guide: the curvature and slope of the rest of the model in each effect, averaged over some draws."""

from collections.abc import Callable

import numpy as np

from bayesd.arrays import Floats

NUDGE = 1e-3  # Of an effect's spread.
LARGEST_GAIN = 12.0  # Nats that a guide may promise beyond the draws. Further out, it would be extrapolating.

# Takes nudges (points, blocks, block) or None, and gives the effect and its gradient at each point, in that shape.
Probe = Callable[[Floats | None], tuple[Floats, Floats]]


def fit_guide(probe: Probe, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The shift (blocks, block) and the precision (blocks, block, block).

    All blocks are nudged at once, with random signs, so whatever couples them averages out (Hutchinson, 1990).
    """
    effect, gradient = probe(None)
    points, blocks, block = effect.shape
    spread = np.maximum(effect.std(axis=0), 1e-6 * np.abs(effect).mean(axis=0))
    spread = np.where(spread > 0, spread, 1.0)

    def measure(k: int) -> Floats:
        nudge = np.zeros(effect.shape)
        nudge[..., k] = NUDGE * spread[:, k] * rng.choice([-1.0, 1.0], (points, blocks))
        found: Floats = (gradient - probe(nudge)[1]) / nudge[..., k, None]
        return found

    columns = [measure(k) for k in range(block)]
    curvature = np.stack([column.mean(axis=0) for column in columns], axis=-1)
    if blocks > 1:
        # Effects that the data see only together, like the steps of a cumulative sum, are each known far less well
        # than their curvature says. Other signs change an estimate only through such coupling.
        own, coupled = curvature[:, 0, 0] ** 2, ((measure(0) - columns[0])[..., 0] ** 2).mean(axis=0) / 2
        alone = np.where(coupled > 0, own / (own + coupled), 1)
        curvature, gradient = curvature * alone[:, None, None], gradient * alone[:, None]
    # In units of the spread, where eigenvalues compare.
    units = spread[:, :, None] * spread[:, None, :]
    curvature, centre, slope = curvature * units, effect.mean(axis=0), gradient.mean(axis=0) * spread
    usable = np.isfinite(curvature).all(axis=(1, 2)) & np.isfinite(slope + centre).all(axis=1)
    curvature[~usable], slope[~usable], centre[~usable], units[~usable], spread[~usable] = 0, 0, 0, 1, 1
    if block == 1:
        precision = np.maximum(curvature, slope[..., None] ** 2 / (2 * LARGEST_GAIN)) / units
    else:
        sizes, axes = np.linalg.eigh((curvature + curvature.swapaxes(1, 2)) / 2)
        sizes = np.maximum(sizes, np.einsum("bik,bi->bk", axes, slope) ** 2 / (2 * LARGEST_GAIN))
        precision = (axes * sizes[:, None, :]) @ axes.swapaxes(1, 2) / units
    return slope / spread + np.einsum("bij,bj->bi", precision, centre), precision
