"""Mistakes in calls, arguments and observations, and what a distribution tells the compiler about itself."""

import re

import numpy as np
import pytest

from bayesd.errors import InputError
from bayesd.ir.evaluate import Frame, Instances
from bayesd.ir.expr import Array, data, index, lift
from bayesd.ir.tensor import Tensor, scalar, whole_array
from bayesd.ir.traverse import free_variables, postorder
from tests.distributions.calls import Call, broken, tensor

normal, poisson, flat = Call("normal", 0, 1), Call("poisson", 2), Call("flat")
dirichlet, EYE = Call("dirichlet", [1, 1]), np.eye(2)


def named(value):
    return value.name if isinstance(value, Call) else ""


def labelled(*labels):
    return whole_array(data("given", np.ones(len(labels))), [labels])


@pytest.mark.parametrize(
    ("call", "shape", "message"),
    [
        (Call("nromal", 0, 1), (), "Did you mean `normal`?"),
        (Call("normal", 0), (), "needs its argument `sd`. Write `normal(mean, sd)` or `normal(mean, var=)`"),
        (Call("normal", 0, 1, 2), (), "too many arguments (3)"),
        (Call("normal", 0, precison=1), (), "Did you mean `precision`?"),
        (Call("normal", 0, sd=1, var=1), (), "cannot take `sd` and `var` together"),
        (Call("normal", 0, 1, var=1), (), "`var` on top of"),
        (Call("normal", normal, 1), (), "not a distribution"),
        (Call("normal", scalar(0, text=True), 1), (), "it is text"),
        (Call("normal", [1, 2], [1, 2, 3]), (2,), "a vector of 2 meets a vector of 3"),
        (Call("normal", [1, 2], 1), (3,), "gives a vector of 2, but here it must describe a vector of 3"),
        (Call("normal", [1, 2], 1), (3, 2), "a 3 x 2 array"),
        (Call("normal", labelled("a", "b"), labelled("a", "c")), (2,), "different labels"),
        (Call("dirichlet", 1), (2,), "must be a vector"),
        (Call("categorical", []), (), "cannot be empty"),
        (dirichlet, (), "as in `x[1:K]`"),
        (dirichlet, (4, 3), "a 4 x 3 array"),
        (Call("multi_normal", [0, 0, 0], EYE), (3,), "2 x 2 array, which does not go with a vector of 3"),
        (Call("wishart", 4, np.ones((2, 3))), (2, 2), "must be a square matrix"),
        (Call("lkj", 2.5, 1), (2, 2), "size of the matrix"),
        (Call("lkj", whole_array(Array("k", ())), 1), (2, 2), "known from the data"),
        (Call("truncated", 1, lower=0), (), "must be a distribution"),
        (Call("truncated", dirichlet, lower=0), (2,), "single numbers"),
        (Call("censored", normal, lower=0, right=1), (), "together"),
        (Call("ordered", normal), (), "gives a vector"),
        (Call("ordered", poisson), (3,), "ties"),
        (Call("mixture", [0.5, 0.5], normal), (), "one distribution for each weight"),
        (Call("mixture", [0.5, 0.5], normal, 2), (), "takes distributions"),
        (Call("mixture", [0.5, 0.5], normal, dirichlet), (), "different kinds"),
        (Call("mixture", [0.5, 0.5], Call("multi_normal", 0, EYE), dirichlet), (2,), "different kinds"),
    ],
    ids=named,
)
def test_a_faulty_call_is_explained(call, shape, message):
    with pytest.raises(InputError, match=re.escape(message)):
        call.instance(shape)


@pytest.mark.parametrize(
    ("call", "shape", "text", "subject"),
    [
        (Call("normal", 0, -2.5), (), "the sd of `normal` must be positive", -2.5),
        (Call("normal", 0, var=-4), (), "the var of `normal` must be positive", -4),
        (Call("normal", -np.inf, 1), (), "must be finite", -np.inf),
        (Call("bernoulli", 1.5), (), "at most 1", 1.5),
        (Call("binomial", 2.5, 0.5), (), "whole number", 2.5),
        (Call("uniform", 3, 2), (), "must be below its upper bound", 2),
        (Call("dirichlet", [1, 2, -3, 4, -5, 6]), (6,), "must be positive", -3),
        (Call("categorical", [0.5, 0.75]), (), "the sum of the p of `categorical` must be 1", 1.25),
        (Call("ordered_logistic", 0, [1, 3, 2]), (), "must increase", 2),
        (Call("multi_normal", 0, [[1, 0.5], [0.25, 1]]), (2,), "symmetric", 0.5),
        (Call("multi_normal", 0, [[1, 2], [2, 1]]), (2,), "positive definite", -1),
        (Call("multi_normal", 0, chol=[[1, 2], [2, 1]]), (2,), "lower triangular", 2),
        (Call("wishart", 0.5, EYE), (2, 2), "above the size", 0.5),
        (Call("truncated", Call("beta", 1, 1), lower=2), (), "some probability", 2),
        (Call("truncated", poisson, 1.25, 1.75), (), "some probability", 1.25),
        (Call("truncated", Call("gamma", -1, 1), lower=2), (), "the shape of `gamma`", -1),
        (Call("censored", normal, right=2), (), "0 or 1", 2),
        (Call("censored", normal, left=1, right=1), (), "both", 1),
        (Call("hurdle", 0.5, Call("poisson", 0)), (), "other than 0", 0),
        (Call("ordered", Call("normal", 0, [1, -2, -3])), (3,), "must be positive", -2),
    ],
    ids=named,
)
def test_a_faulty_argument_is_named(call, shape, text, subject):
    found_text, found_subject = broken(call.instance(shape).requirements())
    assert text in found_text
    assert found_subject == subject


@pytest.mark.parametrize(
    ("call", "x", "text"),
    [
        (poisson, 3.5, "a value of `poisson` must be a whole number"),
        (poisson, -1, "at least 0"),
        (Call("lognormal", 0, 1), 0, "above 0"),
        (Call("jeffreys"), 0, "positive"),
        (Call("binomial", 4, 0.5), 5, "at most 4"),
        (Call("discrete", [1, 3], [0.5, 0.5]), 2, "one of its values"),
        (Call("mixture", [0.5, 0.5], Call("uniform", 0, 1), Call("uniform", 2, 3)), 1.5, "one of its components"),
        (dirichlet, [0.5, 0.6], "must be 1"),
        (Call("multinomial", [0.5, 0.5]), [1, 2.5], "whole number"),
        (Call("multinomial", [0.5, 0.5], 4), [1, 2], "must be n"),
        (Call("ordered", normal), [1, 1], "increase"),
        (Call("ordered", Call("exponential", 1)), [-1, 1], "at least 0"),
        (Call("lkj", 2, 1), [[2, 0], [0, 1]], "ones on its diagonal"),
        (Call("lkj_cholesky", 2, 1), [[1, 0], [0.5, 0.5]], "rows of length 1"),
        (Call("wishart", 3, EYE), [[1, 2], [2, 1]], "positive definite"),
    ],
    ids=named,
)
def test_an_impossible_observation_is_explained(call, x, text):
    assert text in broken(call.instance(np.shape(x)).contains(tensor(x)))[0]


@pytest.mark.parametrize(
    ("call", "shape", "proper"),
    [
        (flat, (), False),
        (Call("flat", lower=0), (), False),
        (Call("flat", 0, whole_array(Array("top", ()))), (), True),
        (Call("jeffreys"), (), False),
        (Call("truncated", Call("jeffreys"), lower=1), (), False),
        (Call("truncated", Call("jeffreys"), upper=1), (), False),
        (Call("mixture", [0.5, 0.5], normal, flat), (), False),
        (Call("ordered", flat), (2,), False),
        (Call("ordered", Call("normal", [0, 1], 1)), (2,), False),
        (Call("ordered", Call("normal", [1, 1], 1)), (2,), True),
    ],
    ids=named,
)
def test_propriety(call, shape, proper):
    assert call.instance(shape).proper is proper


def test_one_infinite_bound_among_many_makes_flat_improper():
    assert not Call("flat", 0, [1, np.inf]).family().over((lift(2),))(index(2)).proper


@pytest.mark.parametrize(("call", "shape"), [(flat, ()), (Call("jeffreys"), ()), (dirichlet, (2,))], ids=named)
def test_a_missing_cdf_is_refused(call, shape):
    with pytest.raises(InputError, match="no cdf"):
        call.instance(shape).log_cdf(lift(1))


def test_a_family_has_the_axes_of_its_arguments():
    assert Call("ordered", normal).family().shape == ()
    assert Call("lkj", 3, [1, 2]).family().shape == tuple(map(lift, (2, 3, 3)))
    assert Call("categorical", np.full((5, 2), 0.5)).family().shape == (lift(5),)
    assert Call("dirichlet", labelled("a", "b")).family().labels == (("a", "b"),)
    assert Call("truncated", Call("normal", labelled("a", "b"), 1), lower=0).family().labels == (("a", "b"),)


def test_instances_share_one_cholesky_factor():
    at = Call("multi_normal", np.zeros((5, 2)), whole_array(Array("cov", (2, 2)))).family().over((lift(5), lift(2)))
    roots = [at(index(5)).log_density(tensor([1, 2])) for _ in range(2)] + [r.holds for r in at(0).requirements()]
    assert sum(expr.op == "routine" and expr.payload.name == "cholesky" for expr in postorder(roots)) == 1


def test_expressions_reach_nested_arguments_and_free_no_variable():
    means, weights, bound = Array("means", (7,)), Array("weights", (2,)), Array("bound", ())
    inner = Call("truncated", Call("normal", whole_array(means), 1), lower=whole_array(bound))
    expressions = Call("ordered", Call("mixture", whole_array(weights), inner, normal)).instance((7,)).expressions()
    assert set().union(*(expr.reads for expr in expressions)) == {means, weights, bound}
    assert free_variables(*expressions) == ()


def test_a_vector_may_grow_with_a_loop():
    t = index(3)
    shares = Tensor([t + 1], lambda _: 1 / (t + 1))
    drawn = (
        Call("categorical", shares)
        .instance()
        .draw(np.random.default_rng(1), Instances(Frame(draws=200).instances([t])))
    )
    assert [set(row) for row in drawn.reshape(3, 200)] == [{1}, {1, 2}, {1, 2, 3}]
