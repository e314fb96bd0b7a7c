import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from bayesd import Settings, fit
from bayesd.elements import Layout
from bayesd.labels.alignment import Labelling
from bayesd.labels.symmetry import find_symmetries, may_have_labels
from bayesd.language.build import build_model
from bayesd.progress import unwatched
from tests.oracle import assert_evidence, assert_moments


def clusters(centres, sizes, sd=1.0):
    rng = np.random.default_rng(3)
    return np.concatenate([rng.normal(centre, sd, size) for centre, size in zip(centres, sizes, strict=True)])


def prior_draws(code, data):
    posterior = fit(code, data, Settings(prior_only=True, draws=100, chains=1))
    return posterior.values[:, 0]


def symmetries(code, **data):
    data |= {"y": clusters([-3, 3], [4, 4])}
    model = build_model(code, data)
    return find_symmetries(model, Layout(model), prior_draws(code, data), unwatched)


THREE = "y ~ mixture(w, normal(m[1], s[1]), normal(m[2], s[2]), normal(m[3], s[3])); s[1:3] ~ gamma(2, 1)\n"
PAIR = "y ~ mixture([p, 1 - p], normal(m[1], 1), normal(m[2], 1))\n"
FREE = "m[1:2] ~ normal(0, 5)\n"


@pytest.mark.parametrize(
    ("code", "sizes"),
    [
        (THREE + "m[1:3] ~ normal(0, 5); w ~ dirichlet([1, 1, 1])", [3]),
        (THREE + "m[1:3] ~ normal(0, 5); w ~ dirichlet([1, 5, 1])", [2]),
        (THREE + "m[1:3] ~ normal([-1, 0, 1], 5); w ~ dirichlet([1, 1, 1])", []),
        (THREE + "m[1:3] ~ ordered(normal(0, 5)); w ~ dirichlet([1, 1, 1])", []),
        (THREE + "m[1:3] ~ normal(h, 1); h[1:3] ~ normal(0, 2); w = [1/3, 1/3, 1/3]", [3]),
        (PAIR + FREE + "p ~ beta(2, 2)", [2]),
        (PAIR + FREE + "p ~ beta(2, 3)", []),
        (PAIR + FREE + "p = inv_logit(a); a ~ normal(0, 1)", [2]),
        (PAIR + "m[1] ~ normal(0, 5); m[2] ~ truncated(normal(0, 5), lower=m[1]); p ~ beta(2, 2)", []),
        (FREE + "y ~ mixture(w, cauchy(0, 9), normal(m[1], 1), normal(m[2], 1)); w ~ dirichlet([1, 1, 1])", [2]),
        (
            "y ~ mixture(w, normal(a + u, 1), normal(b + u, 1), normal(c + u, 1)); w ~ dirichlet([1, 1, 1])\n"
            "b ~ normal(0, 5); u ~ normal(0, 5); c ~ normal(0, 5); a ~ normal(0, 5)",
            [3],
        ),
        (
            FREE + "log_likelihood += log(p * exp(-(y - m[1])^2) + (1 - p) * exp(-(y - m[2])^2 + 0)); p ~ beta(1, 1)\n"
            "x = y / 2; x ~ mixture(v, normal(k[1], 1), normal(k[2], 1)); k[1:2] ~ normal(0, 5); v ~ dirichlet([1, 1])",
            [2, 2],
        ),
    ],
)
def test_only_true_symmetries_are_found(code, sizes):
    found = symmetries(code)
    assert [symmetry.size for symmetry in found] == sizes
    assert all(symmetry.of_mixture for symmetry in found)


def test_a_coincidence_beside_a_mixture_is_not_relabelled():
    code = "y ~ mixture([0.4, 0.6], normal(a + b, 1), normal(5, 1)); a ~ normal(0, 1); b ~ normal(0, 1)"
    posterior = fit(code, {"y": clusters([0, 5], [10, 10])})
    a, b = posterior.draws(["a", "b"]).values
    assert 0.4 < (a < b).mean() < 0.6


def test_ordinary_models_are_ruled_out_unseen():
    assert not may_have_labels(build_model("y ~ normal(m, 1); m[1:2] ~ normal(0, 1)", {"y": [1, 1]}))


@pytest.mark.parametrize("size", [2, 3, 6])
def test_every_labelling_of_a_point_ends_at_the_same_one(size):
    parts = ", ".join(f"normal(m[{k + 1}], 1)" for k in range(size))
    code = f"y ~ mixture(w, {parts}); m[1:{size}] ~ normal(0, 5); w ~ dirichlet(rep(1, {size}))"
    model, rows = build_model(code, {"y": [0, 1]}), prior_draws(code, {"y": [0, 1]})
    labelling = Labelling(find_symmetries(model, Layout(model), rows, unwatched), Layout(model), rows)
    order = np.random.default_rng(1).permuted(np.arange(size)[:, None].repeat(100, axis=1), axis=0)
    shuffled = np.take_along_axis(rows, np.vstack([order, size + order]), axis=0)
    labelling.relabel(rows)
    labelling.relabel(shuffled)
    assert labelling.count == math.factorial(size)
    assert np.array_equal(rows, shuffled)
    assert labelling.keeps(rows).all()


def by_enumeration(y):
    """The evidence of two unit normals with normal(0, 5) means and a uniform weight: a sum over all assignments."""
    terms = []
    for mask in (np.arange(2 ** len(y))[:, None] >> np.arange(len(y)) & 1).astype(bool):
        covariance = np.eye(len(y)) + 25 * (mask[:, None] == mask)
        share = -math.log((len(y) + 1) * math.comb(len(y), int(mask.sum())))
        terms.append(share + stats.multivariate_normal(cov=covariance).logpdf(y))
    return logsumexp(terms)


@pytest.mark.parametrize("gap", [0, 3, 12])
@pytest.mark.parametrize(
    "code",
    [
        PAIR + FREE + "p ~ beta(1, 1)",
        FREE + "for i in 1:8 { z[i] ~ categorical(w); y[i] ~ normal(m[z[i]], 1) }\nw ~ dirichlet([1, 1])",
    ],
)
def test_evidence_counts_each_labelling_once_whether_or_not_the_chains_switch(code, gap):
    y = clusters([-gap / 2, gap / 2], [3, 5])
    assert_evidence(fit(code, {"y": y}, Settings(seed=1)), by_enumeration(y))


@pytest.mark.parametrize("draws", [None, 1000])
def test_chains_with_different_labels_are_reliable_and_in_order(draws):
    y = clusters([-10, 0, 10], [30, 20, 40])
    code = "y ~ mixture(w, normal(m[1], 1), normal(m[2], 1), normal(m[3], 1)); m[1:3] ~ normal(0, 10)\n"
    posterior = fit(code + "w ~ dirichlet([1, 1, 1])", {"y": y}, Settings(seed=2, draws=draws))
    assert posterior.report.diagnostics.reliable, posterior.report.diagnostics.problems
    for k, own in enumerate(np.split(y, [30, 50])):
        assert_moments(posterior, f"m[{k + 1}]", own.sum() / (len(own) + 0.01), (len(own) + 0.01) ** -0.5)
        share = stats.beta(1 + len(own), 92 - len(own))
        assert_moments(posterior, f"w[{k + 1}]", share.mean(), share.std())


def test_a_hidden_markov_model_has_both_axes_of_its_transitions_relabelled():
    states = np.tile([0, 0, 0, 0, 1, 2, 2], 8)
    y = 10 * (states - 1) + clusters([0], [len(states)])
    code = """
        z[1] ~ categorical([1/3, 1/3, 1/3]); for t in 2:T { z[t] ~ categorical(P[z[t - 1]]) }
        y ~ normal(m[z], 1); m[1:3] ~ normal(0, 10); P[1:3, 1:3] ~ dirichlet([1, 1, 1])
    """
    posterior = fit(code, {"y": y, "T": len(y)}, Settings(seed=1))
    assert posterior.report.diagnostics.reliable, posterior.report.diagnostics.problems
    assert np.array_equal(np.median(posterior.draws(["z"]).values, axis=(1, 2)), states + 1)
    counts = np.ones((3, 3))
    np.add.at(counts, (states[:-1], states[1:]), 1)
    exact = math.log(6 / 3) + sum(sum(map(math.lgamma, row)) - math.lgamma(row.sum()) + math.log(2) for row in counts)
    exact += stats.multivariate_normal(cov=np.eye(len(y)) + 100 * (states[:, None] == states)).logpdf(y)
    assert_evidence(posterior, exact)


def test_evidence_counts_the_mirror_mode_of_a_model_that_is_no_mixture():
    t = np.linspace(0, 3, 12)
    y = np.exp(-0.3 * t) + np.exp(-3 * t)
    code = "y ~ normal(exp(-a * t) + exp(-b * t), 0.02); a ~ exponential(1); b ~ exponential(1)"
    posterior = fit(code, {"y": y, "t": t}, Settings(init={"a": 0.3, "b": 3}))
    a, b = np.meshgrid(np.linspace(0.2, 0.4, 101), np.linspace(1.5, 5.5, 201))
    heights = stats.norm.logpdf(y, np.exp(-a[..., None] * t) + np.exp(-b[..., None] * t), 0.02).sum(axis=2) - a - b
    assert_evidence(posterior, logsumexp(heights) + math.log(2 * 0.002 * 0.02))
