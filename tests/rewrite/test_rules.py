"""Each algebraic rule keeps the value of an expression, and changes its form."""

import numpy as np
import pytest

from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Array, apply, data, index
from bayesd.ir.functions import exp, inv_logit, log, log1p, sqrt, square, where
from bayesd.programs.fitting import compile_target
from bayesd.rewrite import rules

RNG = np.random.default_rng(0)
A, B, ROW = Array("a", ()), Array("b", ()), index(2)
a, b, flag, dose = A[()], B[()], data("flag", [0, 1])[ROW], data("dose", [0.5, 3])[ROW]
EXAMPLES = {
    rules.log_of_link: [log(exp(a)), log(sqrt(b)), log(inv_logit(a)), log(apply("Phi", a))],
    rules.log_of_product: [log(exp(a) * b), log(dose / exp(a))],
    rules.log_of_choice: [log(where(flag, exp(a), b))],
    rules.log_of_one_plus: [log(1 + exp(a))],
    rules.log1p_of_link: [log1p(exp(a)), log1p(-inv_logit(a))],
    rules.complement: [1 - inv_logit(a), 1 - apply("Phi", a), 1 - exp(a)],
    rules.logistic_written_out: [b / (1 + exp(-a)), exp(a) / (exp(a) + 1)],
    rules.choice_inside_link: [where(flag, inv_logit(a), inv_logit(-a))],
    rules.square_of_quotient: [square(a / sqrt(b)), square(b / exp(a))],
    rules.power_of_positive: [dose**a, exp(a) ** b],
}


@pytest.mark.parametrize("rule", [rule for listed in rules.RULES.values() for rule in listed], ids=lambda r: r.__name__)
def test_a_rule_keeps_the_value(rule):
    frame = Frame({A: RNG.normal(size=50), B: RNG.gamma(2, size=50)}, 50).across([ROW])
    for example in EXAMPLES[rule]:
        rewritten = rule(*example.args)
        assert rewritten is not None
        assert rewritten is not example
        np.testing.assert_allclose(frame.full(rewritten), frame.full(example), rtol=1e-11)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("p = inv_logit(a); zero ~ bernoulli(p)", -900),
        ("zero ~ binomial(2, 1 / (1 + exp(-a)))", -1800),
        ("one ~ poisson(exp(-a))", -900),
        ("one ~ categorical(softmax([0, a, 1]))", -900),
    ],
)
def test_links_are_stable_far_out(statement, expected):
    target = compile_target(f"{statement}; a ~ flat()", {"zero": 0, "one": 1})
    density, gradient = target.evaluate(np.array([[900.0]]))
    assert (density[0], gradient[0, 0]) == pytest.approx((expected, expected / 900))
