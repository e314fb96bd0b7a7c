"""Transforms reach their supports, invert, and report the Jacobian that finite differences find."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesd.distributions.support import CIRCLE, INF, NEG_INF, Support
from bayesd.distributions.transforms import RADIUS_SPREAD, constrain, free_size, unconstrain
from bayesd.errors import InputError
from bayesd.ir.evaluate import tabulate
from bayesd.ir.expr import data, index, lift
from bayesd.ir.tensor import Tensor, scalar
from tests.distributions.calls import Call, evaluate, log_density, tensor

BOUNDS = [(-np.inf, np.inf), (1.5, np.inf), (-np.inf, -2), (-1, 3)]


def everything(x):
    return x.reshape(len(x), -1)


def triangle(offset):
    return lambda x: x[(slice(None), *np.tril_indices(x.shape[1], offset))]


# A distribution with the support, an event shape, and the elements that its density is measured on.
CASES = [
    *((Call("flat", *bounds), (), everything) for bounds in BOUNDS),
    *((Call("ordered", Call("flat", *bounds)), (size,), everything) for bounds in BOUNDS for size in (1, 6)),
    (Call("multi_normal", 0, np.eye(3)), (3,), everything),
    *((Call("dirichlet", np.ones(size)), (size,), lambda x: x[:, :-1]) for size in (1, 2, 3, 7)),
    *((Call(name, size, 2), (size, size), triangle(-1)) for name in ("lkj", "lkj_cholesky") for size in (1, 2, 3, 6)),
    *((Call("wishart", 9, np.eye(size)), (size, size), triangle(0)) for size in (1, 2, 5)),
]


@pytest.mark.parametrize(("call", "shape", "measured"), CASES, ids=[f"{c.code()[:30]}{s}" for c, s, _ in CASES])
def test_round_trip_and_jacobian(call, shape, measured):
    distribution = call.instance(shape)
    support, size = distribution.support, free_size(distribution.support, shape)
    free = np.random.default_rng(1).normal(0, 0.8, (3, size))

    def value(points):
        return evaluate(lambda u: constrain(support, shape, u)[0], points)

    values = value(free)
    assert values.shape == (3, *shape)
    assert np.isfinite(log_density(distribution, values)).all()
    assert_allclose(evaluate(lambda x: unconstrain(support, shape, x, tensor(free[0])), values), free, atol=1e-9)
    for point, log_jacobian in zip(free, evaluate(lambda u: constrain(support, shape, u)[1], free), strict=True):
        steps = 1e-5 * np.eye(size)
        slopes = measured(value(point + steps) - value(point - steps)) / 2e-5 if size else steps
        assert log_jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)


@pytest.mark.parametrize(("kind", "shape"), [("interval", ()), ("ordered", (1,))])
def test_bounds_may_be_infinite_for_some_elements_only(kind, shape):
    k, free = index(len(BOUNDS)), tensor([0.7])
    lower, upper = (data("bound", side)[k] for side in zip(*BOUNDS, strict=True))
    support = Support(kind, lower, upper)
    value, log_jacobian = constrain(support, shape, free)
    alone = [constrain(Support(kind, *map(lift, bounds)), shape, free) for bounds in BOUNDS]
    assert_allclose(tabulate(value.reduce(), [k]), [tabulate(x.reduce(), []) for x, _ in alone])
    assert_allclose(tabulate(log_jacobian, [k]), [tabulate(jacobian, []) for _, jacobian in alone])
    assert_allclose(tabulate(unconstrain(support, shape, value, free).at(0), [k]), 0.7)


def test_a_bound_may_be_a_parameter():
    def value(x):
        return constrain(Support("interval", NEG_INF, x.at()), (), tensor([0.0]))[0]

    assert_allclose(evaluate(value, [2, 5]), [1, 4])


def test_an_angle_has_a_lognormal_radius():
    def coordinates(x):
        return unconstrain(CIRCLE, (), scalar(x.at(0)), Tensor([2], lambda _: x.at(1)))

    angles, noise = np.array([-3.1, 0.4, np.pi]), np.array([0.3, -2, 1])
    free = evaluate(coordinates, np.column_stack([angles, noise]))
    radius = np.exp(RADIUS_SPREAD * noise)
    assert_allclose(np.hypot(*free.T), radius)
    assert_allclose(evaluate(lambda u: constrain(CIRCLE, (), u)[0], free), angles)
    expected = stats.lognorm(RADIUS_SPREAD).logpdf(radius) - np.log(radius)
    assert_allclose(evaluate(lambda u: constrain(CIRCLE, (), u)[1], free), expected)


def test_the_simplex_treats_all_shares_alike():
    free = np.random.default_rng(2).normal(size=(4, 5))
    logs = np.log(evaluate(lambda u: constrain(Support("simplex"), (6,), u)[0], free))
    centred = logs - logs.mean(axis=1, keepdims=True)
    assert_allclose(centred @ centred.T, free @ free.T)


def test_point_masses_have_no_transform():
    with pytest.raises(InputError, match="point masses"):
        free_size(Support("mixed", lift(0), INF), ())
