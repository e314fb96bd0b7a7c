"""Coordinates for the diagonals of A, B and G, within the region where the intercept of Q is positive definite.

The region is convex, and narrows round the scalar models as persistence nears 1. So a point is a scalar model, the
mean of each diagonal, and a departure from it. A departure's `reach` is its length over the distance to the edge.
Shrinking it by tanh(reach) / reach maps all of space onto the inside, with no wall and no funnel.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import helmert

from bayesd.arrays import Floats
from bayesd.systems.dcc.constraints import EDGE, dynamics_slack

MOMENTS = {"A": "Qbar", "B": "Qbar", "G": "Nbar"}
BISECTIONS = 40


def statements(names: str, series: int, flat: bool) -> Iterator[str]:
    """They define each of the vectors `names`, given `Qbar`, `Nbar`, `delta` and `contrasts`.

    Nearly all of the region's volume has low persistence, the more so with more series. So unless the density is to be
    `flat`, the squared means are flat, as a, b and g are, and the departures are flat in units that narrow with it.
    """
    room = "1"
    for name in sorted(names, key="AGB".index):
        weight = "delta" if name == "G" else "1"
        yield f"mean_{name} ~ uniform(0, sqrt(({room}) / {weight})); log_prior += log(({room}) / {weight}) / 2"
        room += f" - {weight} * mean_{name}^2"
    yield f"room = {room}"
    # B makes way for the departures of A and G, so that each series keeps its persistence.
    others = " + ".join(["0", *(f"{'delta * ' * (x == 'G')}mean_{x} * d{x}" for x in names if x != "B")])
    for name in names:
        share, shift = f"room / (room + mean_{name}^2)", f" - mean_B * ({others}) / (room + mean_B^2)"
        yield f"unit_{name} = mean_{name} * {share if name == 'B' else f'sqrt({share})'}"
        yield f"contrast_{name}[1:{series - 1}] ~ flat()"
        yield f"d{name} = unit_{name} * (contrasts @ contrast_{name}){shift * (name == 'B')}"
        yield f"{name} = mean_{name} + d{name} * tanh(reach) / reach"
        yield f"log_prior += {series - 1} * log(unit_{name})" if flat else f"log_prior += log(mean_{name})"
    # The intercept along a departure is quadratic in its length, so where it turns singular is an eigenvalue problem.
    at_mean = "Qbar" + "".join(f" - mean_{x}^2 * {MOMENTS[x]}" for x in names)
    linear = " + ".join(f"mean_{x} * (outer(d{x}, ones) + outer(ones, d{x})) * {MOMENTS[x]}" for x in names)
    square = " + ".join(f"outer(d{x}, d{x}) * {MOMENTS[x]}" for x in names)
    yield f"ones = rep(1, {series}); relative = inverse(cholesky({at_mean}))"
    yield f"linear = relative @ ({linear}) @ transpose(relative)"
    yield f"root = relative @ cholesky({square} + 1e-24 * identity({series}))"
    yield "top = transpose(concat(linear, transpose(root)))"
    yield f"bottom = transpose(concat(root, rep(0, {series}, {series})))"
    ends = [f"eigenvalues(concat(top, bottom))[{2 * series}]", *(f"max(-d{x}) / mean_{x}" for x in names)]
    yield f"reach = max([{', '.join(ends)}])"
    yield f"log_prior += {len(names) * (series - 1) - 1} * log(tanh(reach) / reach)"
    yield "log_prior += 2 * (log(2) - reach - softplus(-2 * reach))"


def contrasts(series: int) -> Floats:
    return np.ascontiguousarray(helmert(series).T)


def latents(names: str, dynamics: Floats, moments: Floats) -> dict[str, Floats]:
    """The random variables of `statements` at `dynamics` (3, series, draws)."""
    means = dynamics.mean(axis=1, keepdims=True)
    share = np.full(dynamics.shape[2], 0.5)  # Of the way to the edge.
    for step in range(BISECTIONS):
        end = means + (dynamics - means) / share
        inside = (dynamics_slack(end, moments)[0] > -EDGE) & (end >= 0).all(axis=(0, 1))
        share += np.where(inside, -1, 1) / 2 ** (step + 2)
    means, departures = means[:, 0], (dynamics - means) * np.arctanh(share) / share
    room, found = dynamics_slack(means[:, None] ** 2, moments)[0] + EDGE, dict[str, Floats]()
    falls = 1 - room - means[0] ** 2 - means[1] ** 2  # delta times the square of the mean of G.
    others = means[0] * departures[0] + (falls / means[2] * departures[2] if "G" in names else 0)
    departures[1] += means[1] * others / (room + means[1] ** 2)
    for name, mean, departure in zip("ABG", means, departures, strict=True):
        unit = mean * (room / (room + mean**2)) ** (1 if name == "B" else 0.5)
        found |= {f"mean_{name}": mean, f"contrast_{name}": contrasts(len(departure)).T @ departure / unit}
    return found
