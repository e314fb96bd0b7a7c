"""Returns -> standardised residuals and their moments, and the way back for the gradient.

The variance is that of Glosten, Jagannathan and Runkle (1993). `margins` has a column for each series, with the rows
mu, phi, omega, alpha, gamma and beta. `paths` is (3, series, rows): the residuals e, the variances h, and z.
"""

import math

from bayesd.arrays import Floats
from bayesd.systems.dcc.native.recursion import decay, kernel


@kernel
def standardise(returns: Floats, fitted: int, margins: Floats, paths: Floats) -> None:
    """Overwrites `paths`. The first variance comes from the `fitted` rows alone."""
    series, rows = returns.shape
    for i in range(series):
        mu, phi, omega, alpha, gamma = margins[0, i], margins[1, i], margins[2, i], margins[3, i], margins[4, i]
        r, e, h, z = returns[i], paths[0, i], paths[1, i], paths[2, i]
        e[0] = r[0] - mu
        for t in range(rows - 1):
            e[t + 1] = r[t + 1] - mu - phi * (r[t] - mu)
        squares = 0.0
        for t in range(fitted):
            squares += e[t] * e[t]
        h[0] = squares / fitted
        for t in range(rows - 1):
            h[t + 1] = omega + (alpha * e[t] + gamma * min(e[t], 0.0)) * e[t]
        decay(h, margins[5, i], False)
        for t in range(rows):
            z[t] = e[t] / math.sqrt(h[t])


@kernel
def find_moments(z: Floats, fitted: int, centre_nbar: bool, means: Floats, moments: Floats) -> None:
    """Overwrites `moments` with Qbar and Nbar, and `means` (2, series) with what each is centred on."""
    for i in range(len(z)):
        total = falls = 0.0
        for t in range(fitted):
            total += z[i, t]
            falls += min(z[i, t], 0.0)
        means[0, i], means[1, i] = total / fitted, centre_nbar * falls / fitted
        for j in range(i + 1):
            total = falls = 0.0
            for t in range(fitted):
                total += z[i, t] * z[j, t]
                falls += min(z[i, t], 0.0) * min(z[j, t], 0.0)
            moments[0, i, j] = moments[0, j, i] = (total - fitted * means[0, i] * means[0, j]) / (fitted - 1)
            moments[1, i, j] = moments[1, j, i] = (falls - fitted * means[1, i] * means[1, j]) / (fitted - centre_nbar)


@kernel
def moments_backwards(z: Floats, centre_nbar: bool, means: Floats, d_moments: Floats, d_z: Floats) -> None:
    """Adds to `d_z` what reaches z through Qbar and Nbar."""
    series, rows = z.shape
    for i in range(series):
        for j in range(series):
            of_all = (d_moments[0, i, j] + d_moments[0, j, i]) / (rows - 1)
            of_falls = (d_moments[1, i, j] + d_moments[1, j, i]) / (rows - centre_nbar)
            mean, mean_fall = means[0, j], means[1, j]
            for t in range(rows):
                fall = of_falls * (min(z[j, t], 0.0) - mean_fall)
                d_z[i, t] += of_all * (z[j, t] - mean) + (fall if z[i, t] < 0 else 0.0)


@kernel
def standardise_backwards(
    returns: Floats, margins: Floats, paths: Floats, d_z: Floats, d_h: Floats, d_margins: Floats
) -> None:
    """Overwrites `d_margins`, counting each row's -log(h) / 2 as well as `d_z`. `d_h` is scratch."""
    series, rows = returns.shape
    for i in range(series):
        mu, phi, alpha, gamma = margins[0, i], margins[1, i], margins[3, i], margins[4, i]
        r, e, h, z, d_e = returns[i], paths[0, i], paths[1, i], paths[2, i], d_z[i]
        for t in range(rows):
            inverse = 1 / h[t]
            d_h[t] = -0.5 * (1 + d_e[t] * z[t]) * inverse
            d_e[t] *= math.sqrt(inverse)
        decay(d_h, margins[5, i], True)
        d_omega = d_alpha = d_gamma = d_beta = 0.0
        for t in range(rows - 1):
            later, fall = d_h[t + 1], min(e[t], 0.0)
            d_omega += later
            d_alpha += later * e[t] * e[t]
            d_gamma += later * fall * fall
            d_beta += later * h[t]
            d_e[t] += 2 * later * (alpha * e[t] + gamma * fall)
        of_start, d_level, d_phi = 2 * d_h[0] / rows, 0.0, 0.0
        for t in range(rows - 1):
            whole = d_e[t + 1] + of_start * e[t + 1]
            d_level += whole
            d_phi -= whole * (r[t] - mu)
        d_margins[0, i], d_margins[1, i] = -(d_e[0] + of_start * e[0]) - (1 - phi) * d_level, d_phi
        d_margins[2, i], d_margins[3, i], d_margins[4, i], d_margins[5, i] = d_omega, d_alpha, d_gamma, d_beta
