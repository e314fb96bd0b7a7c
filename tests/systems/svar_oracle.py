"""Simulated series, and the posterior of Baumeister and Hamilton (2015) by plain normal equations."""

import numpy as np
from scipy import stats

import bayesd
from bayesd.settings import Settings

MARKET = [[1.1, 1], [-0.3, 1]]
SIGNED = [["truncated(student_t(3, 0.6, 0.6), lower=0)", 1], ["truncated(student_t(3, -0.6, 0.6), upper=0)", 1]]


def simulate(structure, rows, seed=0):
    size, rng = len(structure), np.random.default_rng(seed)
    y = (rng.standard_normal((rows, size)) * np.linspace(1, 0.6, size)) @ np.linalg.inv(structure).T
    for t in range(1, rows):
        y[t] += 0.5 * y[t - 1] + 0.15 * np.roll(y[t - 1], 1)
    return y + np.arange(1, size + 1)


def columns(y):
    return dict(zip("abcdef", np.transpose(y).tolist(), strict=False))


def fit(y, settings=None, **fields):
    model = {"kind": "structural_var", "A": SIGNED, "lags": 2, **fields}
    return bayesd.fit(model, y if isinstance(y, dict) else columns(y), Settings(**{"seed": 1, **(settings or {})}))


def drawn(posterior, name, *shape):
    """With the draws first."""
    values = posterior.draws([name]).values
    return values.reshape(len(values), -1).T.reshape(-1, *shape)


class Oracle:
    def __init__(self, y, lags=2, lag_prior=None, kappa=2, long_run=(), prior_only=False):
        y, n = y - y.mean(axis=0), y.shape[1]
        self.n, self.T, self.kappa = n, len(y) - lags, np.broadcast_to(kappa, n)
        self.Y = y[lags:]
        self.X = np.column_stack([*(y[lags - lag : -lag] for lag in range(1, lags + 1)), np.ones(self.T)])
        k = self.X.shape[1]

        def residuals(target, regressors):
            return target - regressors @ np.linalg.lstsq(regressors, target, rcond=None)[0]

        full = residuals(self.Y, self.X)
        own = np.array([residuals(self.Y[:, j], self.X[:, [*range(j, k - 1, n), k - 1]]) for j in range(n)])
        self.Omega, self.S = full.T @ full / self.T, own @ own.T / self.T
        if lag_prior == "flat":
            mean, precision = np.zeros((k, n)), np.zeros((k, k))
        elif lag_prior and "mean" in lag_prior:
            mean, precision = np.array(lag_prior["mean"]), np.array(lag_prior["precision"])
        else:
            chosen = {"tightness": 0.2, "decay": 1, "constant": 100, "own_lag": 1} | (lag_prior or {})
            variances = [1 / (lag ** (2 * chosen["decay"]) * s) for lag in range(1, lags + 1) for s in np.diag(self.S)]
            precision = np.diag(1 / np.array([*variances, chosen["constant"] ** 2])) / chosen["tightness"] ** 2
            mean = chosen["own_lag"] * np.eye(k, n)
        X, Y, self.T = (self.X[:0], self.Y[:0], 0) if prior_only else (self.X, self.Y, self.T)
        self.W, self.R, self.Z = [], [], []
        for i in range(n):
            inner, cross, outer = X.T @ X + precision, X.T @ Y + precision @ mean, Y.T @ Y + mean.T @ precision @ mean
            for restriction in (one for one in long_run if one["equation"] == i + 1):
                e, v = np.eye(n)["abcdef".index(restriction["series"])], restriction["variance"]
                c = np.append(np.tile(e, lags), 0)
                inner, cross, outer = inner + np.outer(c, c) / v, cross + np.outer(c, e) / v, outer + np.outer(e, e) / v
            self.W.append(np.linalg.inv(inner))
            self.R.append(cross)
            self.Z.append(outer - cross.T @ self.W[i] @ cross)

    def rates(self, A):
        """Those of 1 / D, before and after the data."""
        before = self.kappa * np.einsum("dij,dij->di", A @ self.S, A)
        return before, before + np.column_stack(
            [(A[:, i] @ self.Z[i] * A[:, i]).sum(axis=1) / 2 for i in range(self.n)]
        )

    def log_likelihood(self, A):
        before, after = self.rates(A)
        prior_part = np.log(np.where(self.kappa > 0, before, 1)) @ self.kappa
        return self.T * np.linalg.slogdet(A)[1] + prior_part - np.log(after) @ (self.kappa + self.T / 2)

    def weighted(self, elements, count, further=lambda A: 0):
        """Importance sampling from the priors, which are SciPy's distributions or numbers."""
        rng = np.random.default_rng(5)
        A = np.array([[e.rvs(count, rng) if hasattr(e, "rvs") else np.full(count, e) for e in row] for row in elements])
        A = np.moveaxis(A, -1, 0)
        logs = self.log_likelihood(A) + further(A)
        weights = np.exp(logs - logs.max())
        return A, weights / weights.sum()


class Drawing:
    """Stands in for a SciPy distribution."""

    def __init__(self, rvs):
        self.rvs = rvs


def t3(loc, scale, sign=0):
    """A prior in the language, and the same for `Oracle.weighted`."""
    text, whole = f"student_t(3, {loc}, {scale})", stats.t(3, loc, scale)

    def rvs(count, rng):
        drawn = loc + scale * rng.standard_t(3, int(1.2 * count / (whole.sf(0) if sign > 0 else whole.cdf(0))))
        return drawn[sign * drawn > 0][:count]

    if sign:
        return f"truncated({text}, {'lower' if sign > 0 else 'upper'}=0)", Drawing(rvs)
    return text, Drawing(lambda count, rng: loc + scale * rng.standard_t(3, count))


def split(elements):
    """A matrix of numbers and of pairs from `t3`, as a request's `A` and as the oracle's priors."""
    return ([[e[side] if isinstance(e, tuple) else e for e in row] for row in elements] for side in (0, 1))


def assert_same_distribution(posterior, A, weights):
    """The fit's share of draws below each of several points is the oracle's, within 4.5 errors of both."""
    assert posterior.report.diagnostics.reliable, posterior.report.diagnostics.problems
    assert 1 / np.square(weights).sum() > 500
    checks = [("det_A", np.linalg.det(A), [0.0])]
    for i, j in np.argwhere(A.std(axis=0) > 1e-9):
        order = A[:, i, j].argsort()
        points = A[order[np.searchsorted(weights[order].cumsum(), [0.05, 0.25, 0.5, 0.75, 0.95])], i, j]
        checks.append((f"A[{i + 1},{j + 1}]", A[:, i, j], points))
    for name, values, points in checks:
        for point in points:
            exact, found = weights @ (values <= point), posterior.probability(name, upper=float(point))
            least = np.sqrt(max(exact * (1 - exact), 0) / posterior.values[0].size)
            error = np.hypot(np.linalg.norm(weights * ((values <= point) - exact)), max(found.mcse or 0, least))
            assert abs(found.probability - exact) <= 4.5 * error + 1e-9, (name, point, found, exact)
