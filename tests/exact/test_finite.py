"""Finite parameter spaces against sums written out by hand."""

import numpy as np
import pytest
from scipy import stats

from bayesd.errors import InputError
from tests.exact.test_conjugate import solved


def test_change_point_and_a_derived_quantity():
    y = np.array([1, 0, 2, 5, 4, 6, 3])
    code = "for i in 1:7 { y[i] ~ poisson(where(i < c, 1, r)) }; c ~ discrete_uniform(1, 7); gap = r * c"
    posterior = solved(code + "; r ~ discrete([5, 2.5], [0.3, 0.7])", {"y": y})
    c, r = np.meshgrid(np.arange(1, 8), [5, 2.5])
    rates = np.where(np.arange(1, 8) < c[..., None], 1, r[..., None])
    joint = stats.poisson.pmf(y, rates).prod(axis=-1) * np.where(r == 5, 0.3, 0.7) / 7
    assert posterior.marginal_likelihood().log_marginal_likelihood == pytest.approx(np.log(joint.sum()))
    joint /= joint.sum()
    change, gap = posterior.summary(["c", "gap"])
    assert (change.lower, change.median, change.upper) == tuple(
        stats.rv_discrete(values=(c[0], joint.sum(axis=0))).ppf([0.025, 0.5, 0.975])
    )
    assert (gap.mean, gap.mcse) == (pytest.approx((joint * r * c).sum()), 0)
    assert posterior.probability("c", 3, 4).probability == pytest.approx(joint[:, 2:4].sum())
    shortest = posterior.summary(["c"], 0.6, "hdi")[0]
    assert joint.sum(axis=0).max() < 0.6 < joint[:, 2:4].sum()
    assert (shortest.lower, shortest.upper) == (3, 4)
    share, expected = (posterior.draws(["gap"]).values == 20).mean(), joint[0, 3]
    assert abs(share - expected) < 4 * np.sqrt(expected * (1 - expected) / 4000)


def test_a_bound_that_is_another_parameter():
    posterior = solved("seen ~ binomial(m, 0.5); m ~ discrete_uniform(1, n); n ~ discrete_uniform(2, 9)", {"seen": 3})
    m, n = np.meshgrid(np.arange(1, 10), np.arange(2, 10))
    joint = stats.binom.pmf(3, m, 0.5) * (m <= n) / n
    assert posterior.summary(["n"])[0].mean == pytest.approx((joint * n).sum() / joint.sum())


def test_labels_that_index():
    y = np.array([-1.0, 0.3, 2.5])
    posterior = solved("y ~ normal(mu[z], 1); z[1:3] ~ categorical([0.2, 0.8])", {"y": y, "mu": [0, 2]})
    joint = stats.norm.pdf(y[:, None], [0, 2]) * [0.2, 0.8]
    assert [row.mean - 1 for row in posterior.summary(["z"])] == pytest.approx(joint[:, 1] / joint.sum(axis=1))


def test_impossible_data():
    with pytest.raises(InputError, match="impossible"):
        solved("k ~ binomial(n, 0.5); n ~ discrete_uniform(1, 3)", {"k": 5})
