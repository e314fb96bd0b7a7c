"""A power of a lag is computed once for each lag, and not again in every row."""

import numpy as np
import pytest

from bayesd.programs.fitting import compile_target
from tests.oracle import assert_compiled_right


@pytest.mark.parametrize(
    "term", ["{} * x[t-l, c] for l in 0:min(12, t-1)", "{} * x[s, c] for s in max(1, t-12):t"], ids=["lags", "times"]
)
def test_a_window_of_weights_costs_little_more_than_a_plain_sum(term):
    def target(weight):
        total = term.format(weight if "for l" in term else weight.replace("^l", "^(t-s)"))
        code = f"for t in 1:80 {{ for c in 1:2 {{ y[t, c] ~ normal(sum({total}), 1) }} }}; d[1:2] ~ beta(2, 2)"
        return compile_target(code, dict(zip("xy", np.random.default_rng(1).normal(size=(2, 80, 2)), strict=True)))

    assert_compiled_right(weighted := target("d[c]^l"))
    assert weighted.cost < 2 * target("d[c]").cost
