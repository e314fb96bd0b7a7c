"""Every row of the table, written in the model language and compiled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesd.distributions.transforms import free_size
from bayesd.programs.fitting import compile_target
from tests.distributions.calls import Call, evaluate
from tests.distributions.table import ARRAYS, SCALARS, each

STEP = 1e-6


def check_gradient(target, point):
    """Compare it with fourth-order differences, and return the log density."""
    steps = STEP * np.eye(len(point))
    values, gradients = target.evaluate(np.vstack([point, *(point + k * steps for k in (1, -1, 2, -2))]))
    slopes = np.array([8, -8, -1, 1]) @ values[1:].reshape(4, -1) / (12 * STEP)
    rounding = 100 * np.spacing(max(abs(values[0]), 10)) / STEP
    assert_allclose(gradients[0], slopes, rtol=1e-6, atol=rounding, equal_nan=False)
    return values[0]


class Nudged:
    """Writes numbers as functions of the parameters `u`, which leave them as they are at u = 0."""

    def __init__(self, fixed=()):
        self.fixed, self.count = fixed, 0

    def __call__(self, value):
        value = np.asarray(value, dtype=float)
        if value.tolist() in self.fixed:
            return str(value.tolist())
        positions = self.count + 1 + np.arange(value.size).reshape(value.shape)
        self.count += value.size
        # A matrix stays symmetric or triangular, and shares keep their sum.
        text = self._write(value, np.maximum(positions, positions.T))
        return f"{text} / sum({text})" if value.ndim == 1 and np.isclose(value.sum(), 1) else text

    def _write(self, value, positions):
        if value.ndim:
            return f"[{', '.join(map(self._write, value, positions))}]"
        return f"{value} * exp(u[{positions}])"

    def check(self, code, data, expected):
        """That the value at u = 0 is the expected one, and that the gradient there is the value's."""
        size = max(self.count, 1)
        target = compile_target(f"{code}\nu[1:{size}] ~ flat()", data)
        assert check_gradient(target, np.zeros(size)) == pytest.approx(expected, rel=1e-11, abs=1e-11)


@each(SCALARS + ARRAYS)
def test_density_and_its_gradient_in_the_arguments(row):
    nudged, points = Nudged(row.fixed), np.array(row.points, dtype=float)
    expected = sum(float(row.reference(x)) for x in points)
    nudged.check(f"y ~ {row.call.code(nudged)}", {"y": points.tolist()}, expected)


@each(SCALARS)
def test_tails_and_their_gradient(row):
    distribution, nudged = row.call.instance(), Nudged(row.fixed)
    below, above = (
        evaluate(lambda x, side=side: distribution.log_tails(x.at())[side], row.points) for side in range(2)
    )
    is_open = above > -np.inf
    code = f"""
        log_likelihood += log_cdf(y, {row.call.code(nudged)})
        log_likelihood += log_ccdf(z, {row.call.code(nudged)})
    """
    data = {"y": list(row.points), "z": np.array(row.points)[is_open].tolist()}
    nudged.check(code, data, below.sum() + above[is_open].sum())


def fits_on_a_grid(row):
    support = row.call.instance(row.event_shape).support
    return support.continuous and free_size(support, row.event_shape) <= 3


@each(list(filter(fits_on_a_grid, SCALARS + ARRAYS)))
def test_a_prior_integrates_to_one_through_its_transform(row):
    sizes = ", ".join(f"1:{size}" for size in row.event_shape)
    left, read = (f"x[{sizes}]", "sum(x)") if sizes else ("x", "x")
    target = compile_target(f"{left} ~ {row.call.code()}\nlog_likelihood += 0 * {read}", {})
    reach, count = {1: (14, 40_001), 2: (3.5, 300), 3: (3.7, 44)}[target.dimension]
    line, step = np.linspace(-reach, reach, count, retstep=True)
    grid = np.stack(np.meshgrid(*[line] * target.dimension), axis=-1).reshape(-1, target.dimension)
    log_density, _ = target.evaluate(np.sinh(grid))  # The substitution reaches heavy tails.
    mass = np.nansum(np.exp(log_density) * np.prod(step * np.cosh(grid), axis=1))
    assert mass == pytest.approx(1, abs=1e-3)
    check_gradient(target, np.sinh(grid[np.nanargmax(log_density)]) + 0.1)


@pytest.mark.parametrize("prior", ["lkj(6, 2)", "wishart(8, identity(6))"])
def test_the_gradient_through_a_matrix_too_large_to_write_out(prior):
    target = compile_target(f"y ~ multi_normal(0, S); S ~ {prior}", {"y": [1, -2, 0.5, 0, 1, 2]})
    check_gradient(target, np.random.default_rng(1).normal(0, 0.3, target.dimension))


@pytest.mark.parametrize(
    ("call", "y", "limit"),
    [
        (Call("neg_binomial", 5, 1e15), [0, 9], Call("poisson", 5)),
        (Call("student_t", 1e15, 0.5, 2), [-3, 4], Call("normal", 0.5, 2)),
    ],
)
def test_the_gradient_vanishes_in_an_argument_that_has_reached_its_limit(call, y, limit):
    nudged = Nudged()
    nudged.check(f"y ~ {call.code(nudged)}", {"y": y}, evaluate(limit.instance().log_density, y).sum())
