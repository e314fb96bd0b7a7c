"""Model averaging the slow way: least squares on every subset, and adaptive quadrature over g."""

import itertools
import math

import numpy as np
from scipy import integrate, special, stats

import bayesd


def simulate(rows, count, seed=0, noise=1.0, effects=(0.8, -0.5, 0.3)):
    """Correlated predictors on very different scales."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, count)) + 0.6 * rng.normal(size=(rows, 1))
    y = 3 + x[:, : len(effects)] @ np.array(effects) + noise * rng.normal(size=rows)
    return {"y": y} | {f"x{j + 1}": (x[:, j] + 2) * 10.0 ** (j % 7 - 3) for j in range(count)}


def fit(data, settings=None, **request):
    return bayesd.fit({"kind": "model_averaging", "response": "y", **request}, data, bayesd.Settings(**settings or {}))


def column(posterior, name, figure="mean"):
    return np.array([getattr(row, figure) for row in posterior.summary([name])])


class Model:
    def __init__(self, x, y, included, g, a):
        self.included, self.size, self.rows, self.a = included, included.sum(), len(y), a
        lengths = np.linalg.norm(x[:, included], axis=0)
        inverse = np.linalg.pinv(x[:, included] / lengths) / lengths[:, None]
        self.b, self.w = np.zeros(x.shape[1]), np.zeros((x.shape[1],) * 2)
        self.b[included], self.w[np.ix_(included, included)] = inverse @ y, inverse @ inverse.T
        self.tss = y @ y
        self.left = np.square(y - x @ self.b).sum() / self.tss
        if g == "EBL":
            g = self.size and max((1 - self.left) / self.size / (self.left / (self.rows - 1 - self.size)) - 1, 0)
        self.g = g
        if g == "hyper":
            self.grid = np.linspace(-40, 120, 4001)
            self.peak = self.log_density(self.grid).max()
            self.log_factor = self.peak + math.log(self.integral(lambda g: 1.0)) if self.size else 0.0
        else:
            self.log_factor = self.given(g)

    def given(self, g):
        return (self.rows - 1 - self.size) / 2 * np.log1p(g) - (self.rows - 1) / 2 * np.log1p(g * self.left)

    def log_density(self, log_g):
        return self.given(np.exp(log_g)) + math.log(self.a / 2 - 1) - self.a / 2 * np.log1p(np.exp(log_g)) + log_g

    def integral(self, function):
        """Simpson's rule on a fine grid of log g."""
        return integrate.simpson(
            function(np.exp(self.grid)) * np.exp(self.log_density(self.grid) - self.peak), x=self.grid
        )

    def expect(self, function):
        """Of a function of the shrinkage and of the scale of the residuals."""

        def of_g(g):
            return function(g / (1 + g), np.sqrt(self.tss * (1 + g * self.left) / (1 + g) / (self.rows - 1)))

        if self.g != "hyper":
            return of_g(self.g)
        within = self.integral(of_g) * math.exp(self.peak - self.log_factor)
        # The prior itself has much of its mass past the grid, where the shrinkage is 1.
        return within + (0 if self.size else math.exp(120 * (1 - self.a / 2)) * of_g(1e200))


class Oracle:
    """`log_prior` takes a model's flags, and gives -inf to rule it out."""

    def __init__(self, data, g, a=None, log_prior=lambda included: 0.0):
        x, y = np.column_stack([values for name, values in data.items() if name != "y"]), np.asarray(data["y"])
        self.x_mean, self.y_mean, self.rows = x.mean(axis=0), y.mean(), len(y)
        x, y = x - self.x_mean, y - self.y_mean
        subsets = [np.array(flags) for flags in itertools.product([False, True], repeat=x.shape[1])]
        unit = x / np.linalg.norm(x, axis=0)
        allowed = [
            flags
            for flags in subsets
            if log_prior(flags) > -np.inf
            and flags.sum() <= len(y) - 3
            and (not flags.any() or np.linalg.matrix_rank(unit[:, flags], 1e-9) == flags.sum())
        ]
        self.models = [Model(x, y, flags, g, a) for flags in allowed]
        self.included = np.array(allowed)
        log_priors = special.log_softmax([log_prior(flags) for flags in allowed])
        log_weights = log_priors + [model.log_factor for model in self.models]
        self.log_factor, self.weights = special.logsumexp(log_weights), special.softmax(log_weights)
        self.inclusion = self.weights @ self.included
        self.size_prior, self.size_posterior = (
            np.bincount(self.included.sum(axis=1), weights, x.shape[1] + 1)
            for weights in (np.exp(log_priors), self.weights)
        )

    def expect(self, function):
        return self.weights @ [model.expect(lambda s, scale, m=model: function(m, s, scale)) for model in self.models]

    def moments(self, f, noise=0.0):
        """Of f'beta plus an error whose variance is `noise` times sigma²."""
        mean, inflation = self.expect(lambda m, s, scale: s * (f @ m.b)), (self.rows - 1) / (self.rows - 3)
        return mean, math.sqrt(
            self.expect(
                lambda m, s, scale: (s * (f @ m.b) - mean) ** 2 + inflation * scale**2 * (noise + s * (f @ m.w @ f))
            )
        )

    def above(self, f, at, noise=0.0):
        def tail(m, s, scale):
            spread = scale * np.sqrt(noise + s * (f @ m.w @ f))
            return (
                special.stdtr(self.rows - 1, (s * (f @ m.b) - at) / spread)
                if np.all(spread > 0)
                else float(at < 0) + 0 * s
            )

        return self.expect(tail)

    def density(self, f, at, noise):
        return self.expect(
            lambda m, s, scale: stats.t.pdf(
                at, self.rows - 1, s * (f @ m.b), scale * np.sqrt(noise + s * (f @ m.w @ f))
            )
        )


def beta_binomial(a, b, always=0):
    return lambda included: special.betaln(a + included.sum() - always, b + (~included).sum())
