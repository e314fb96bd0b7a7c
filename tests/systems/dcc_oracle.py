"""The DCC model written out plainly, row by row, with SciPy's densities."""

from types import SimpleNamespace

import numpy as np
from scipy import stats

import bayesd
from benchmarks.dcc import simulate

NAMES = ["x", "y2", "z, é"]
MARGINS = {"mu": [0.05, -0.02, 0.1], "omega": [0.04, 0.1, 0.02], "alpha": [0.08, 0.1, 0.05], "beta": [0.85, 0.7, 0.9]}


def returns(series=3, rows=300, seed=1, **truth):
    return dict(zip(NAMES, simulate(series, rows, seed, **truth).values(), strict=False))


def fit(data, settings=None, **model):
    return bayesd.fit({"kind": "dcc_garch", **model}, data, bayesd.Settings(**settings or {}))


def as_priors(values, series=3):
    """Lists become one entry for each series."""
    listed = {f"{k}[{name}]": v[i] for k, v in values.items() if np.ndim(v) for i, name in enumerate(NAMES[:series])}
    return listed | {k: v for k, v in values.items() if not np.ndim(v)}


def means(rows, *shape):
    return np.reshape([row.mean for row in rows], shape or -1)


def filtered(data, values, fitted=None, centre=False):
    """Paths for every row and one more, and the log density of every row."""
    r = np.column_stack(list(data.values()))
    (rows, series), fitted = r.shape, fitted or len(r)
    mu, phi, omega, alpha, gamma, beta = (
        np.resize(values.get(name, 0.0), series) for name in ("mu", "phi", "omega", "alpha", "gamma", "beta")
    )
    A, B, G = (np.diag(np.resize(values.get(x, np.sqrt(values.get(x.lower(), 0))), series)) for x in "ABG")
    mean = np.vstack([mu, mu + phi * (r - mu)])
    e = r - mean[:-1]
    h = [np.square(e[:fitted]).mean(axis=0)]
    for row in e:
        h.append(omega + (alpha + gamma * (row < 0)) * row**2 + beta * h[-1])
    sd = np.sqrt(h)
    z = e / sd[:-1]
    n = np.minimum(z, 0)
    Qbar, Nbar = np.cov(z[:fitted].T), np.cov(n[:fitted].T) if centre else n[:fitted].T @ n[:fitted] / fitted
    intercept, Q = Qbar - A @ Qbar @ A - B @ Qbar @ B - G @ Nbar @ G, [Qbar]
    for shock, fall in zip([np.zeros(series), *z], [np.zeros(series), *n], strict=True):
        Q.append(intercept + A @ np.outer(shock, shock) @ A + G @ np.outer(fall, fall) @ G + B @ Q[-1] @ B)
    R = np.array([rescaled(matrix) for matrix in Q[1:]])
    H, nu = R * sd[:, :, None] * sd[:, None], values.get("nu")

    def density(t):
        law = (
            stats.multivariate_t(mean[t], H[t] * (nu - 2) / nu, nu) if nu else stats.multivariate_normal(mean[t], H[t])
        )
        return law.logpdf(r[t])

    return SimpleNamespace(
        mean=mean,
        volatility=sd,
        residual=z,
        correlation=R,
        covariance=H,
        Q=Q[-1],
        Qbar=Qbar,
        Nbar=Nbar,
        intercept=intercept,
        log_likelihood=lambda: sum(map(density, range(rows))),
    )


def rescaled(matrix):
    return matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
