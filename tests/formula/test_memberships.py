"""`mm()` and `gr(by, cov)`, against generalised least squares with the scales held fixed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesd import Settings, fitting
from bayesd.answers.pointwise import Pointwise, density
from bayesd.errors import InputError
from bayesd.formula.effects import conditional_effects
from bayesd.formula.relatedness import principal_root
from bayesd.formula.spec import EffectsRequest
from tests.formula.pinned import lowered, means, pin, rows
from tests.oracle import assert_moments

rng = np.random.default_rng(5)
NAMES = np.array(["d", "a", "C", "b", "unseen"])
first, second = np.arange(12) % 3, rng.permutation(12) % 4
x, y, w = rng.normal(size=12), rng.normal(size=12), rng.uniform(1, 3, size=(2, 12))
clades = np.array([0, 1, 0, 1, 0])
TREE = 0.7 * np.equal.outer(clades, clades) + np.diag([0.3, 0.3, 0.3, 0.3, 0.5])
DATA = {"y": y, "x": x, "g": NAMES[first], "h": NAMES[second], "v": w[0], "w": w[1], "A": TREE.tolist()}
DATA["f"] = np.array(["p", "q", "p", "q"])[second]
LEVELS = {"h": NAMES.tolist()}
G, H = np.eye(5)[first], np.eye(5)[second]
ROOT, NEW = np.array([[1, 0], [0.6, 0.8]]), {"allow_new_levels": True}


@pytest.mark.parametrize(
    ("term", "array", "sds", "design", "prior"),
    [
        ("mm(g, h, weights = cbind(v, w))", "mmgh", {}, ((G.T * w[0] + H.T * w[1]) / w.sum(axis=0)).T, np.eye(5)),
        ("gr(h, cov = A)", "h", {}, H, TREE),
        ("gr(h, by = f)", "h", {"sd_h__Intercept:fq": 0.3}, H, np.diag([1, 0.04, 1, 0.04, 1])),
    ],
)
def test_effects_have_the_posterior_of_generalised_least_squares(term, array, sds, design, prior):
    fixed = {"sigma": 0.7, "sd": 1.5} | sds
    source = lowered(f"y ~ 0 + (1 | {term})", DATA, priors=fixed, levels=LEVELS)
    spread = np.linalg.inv(np.linalg.inv(2.25 * prior) + design.T @ design / 0.49)
    centre = spread @ design.T @ y / 0.49
    posterior = fitting.fit(source, {}, Settings(seed=1, method="nuts"))
    for k, name in enumerate(NAMES[: 4 + ("cov" in term)]):
        assert_moments(posterior, f"r_{array}[{name},Intercept]", centre[k], spread[k, k] ** 0.5)


def test_members_count_equally_and_a_new_one_is_shared_between_columns():
    source = lowered("y ~ 0 + (0 + x | mm(g, h))", DATA)
    posterior = pin(source, {"sigma": 1, "sd_mmgh__x": 2, "r_mmgh": [3, 2, 4, 1]}, draws=1000)
    assert_allclose(means(posterior), x * (first + second + 2) / 2)
    assert_allclose(means(posterior, {"x": [1, 2]}, options={"group_effects": False}), 0)
    one, other, both = rows(posterior, {"x": 1, "g": ["new", "b", "new"], "h": ["b", "new", "new"]}, options=NEW)
    assert_allclose([one.mean, one.sd], [other.mean, other.sd])
    assert_allclose([one.sd, both.sd], [1, 2], rtol=4 / 4000**0.5)


def test_the_effect_of_one_member_needs_the_other():
    posterior = pin(
        lowered("y ~ 0 + (1 | mm(g, h))", DATA), {"sigma": 1, "sd_mmgh__Intercept": 2, "r_mmgh": [3, 2, 4, 1]}
    )
    with pytest.raises(InputError, match="only with `h`"):
        conditional_effects(posterior, EffectsRequest(effects=["g"]))
    (found,) = conditional_effects(posterior, EffectsRequest(effects=["g"], conditions={"h": "b"})).effects
    assert {point.at["g"]: point.mean for point in found.points} == {"a": 3, "C": 3.5, "d": 2.5}


def test_each_stratum_has_its_own_covariance_for_old_groups_and_new():
    source = lowered("y ~ 0 + (x | gr(h, by = f))", DATA)
    u, sds = rng.normal(size=(4, 2)), {"p": np.array([1, 2]), "q": np.array([3, 0.5])}
    values = {f"sd_h__{name}:f{s}": sds[s][k] for s in sds for k, name in enumerate(["Intercept", "x"])}
    posterior = pin(source, values | {"sigma": 1, "L_h:fp": np.eye(2), "L_h:fq": ROOT, "u_h": u}, draws=1000)
    spread = {"p": np.diag(sds["p"] ** 2), "q": np.outer(sds["q"], sds["q"]) * (ROOT @ ROOT.T)}
    (effects,) = (latent for latent in posterior.model.latents if latent.array.name == "u_h")
    found = Pointwise(posterior.model, [density(effects)]).total(posterior.random_variables(), 1)
    assert_allclose(found, sum(stats.multivariate_normal(cov=spread[s]).logpdf(u[k]) for k, s in enumerate("pqqp")))
    assert "cor_h__Intercept:fq__x:fq" in source.shown
    assert_allclose(means(posterior, {"x": [1], "h": ["a"]}), u[1].sum())
    old, *new = rows(posterior, {"x": 1, "h": ["d", "A", "z"], "f": ["p", "q", "p"]}, options=NEW)
    assert_allclose(old.mean, u[3].sum())
    assert_allclose([row.sd for row in new], [spread[s].sum() ** 0.5 for s in "qp"], rtol=4 / 4000**0.5)
    borrowed = means(
        posterior, {"x": 1, "h": list("tuvw"), "f": "q"}, options=NEW | {"sample_new_levels": "old_levels"}
    )
    assert np.isclose(borrowed[:, None], u[1:3].sum(axis=1)).any(axis=1).all()


def test_a_new_group_takes_the_sd_of_its_stratum():
    values = {"sigma": 1, "sd_h__Intercept:fp": 1, "sd_h__Intercept:fq": 5, "r_h": [1, 2, 3, 4]}
    posterior = pin(lowered("y ~ 0 + (1 | gr(h, by = f))", DATA), values, draws=1000)
    found = rows(posterior, {"h": ["b", "A", "z"], "f": ["q", "q", "p"]}, options=NEW)
    assert_allclose([row.sd for row in found], [0, 5, 1], rtol=4 / 4000**0.5)


def test_related_slopes_and_a_group_without_rows():
    source = lowered("y ~ 0 + (x | gr(h, cov = A))", DATA, levels=LEVELS)
    root, u, order = source.data["root_A"], rng.normal(size=(5, 2)), np.argsort(NAMES)
    assert_allclose(root @ root.T, TREE[np.ix_(order, order)], atol=1e-12)
    posterior = pin(source, {"sigma": 1, "sd_h__Intercept": 1, "sd_h__x": 1, "L_h": ROOT, "u_h": u})
    assert_allclose(means(posterior, {"x": [2], "h": ["unseen"]}), root[4] @ u @ [1, 2])
    with pytest.raises(InputError, match="no row in `A`"):
        rows(posterior, {"x": [2], "h": ["other"]}, options=NEW)


def test_the_root_survives_rounding_where_eigenvalues_tie():
    tied = np.kron(np.eye(10), 0.5 + 0.5 * np.eye(6))
    noise = 1e-15 * rng.normal(size=tied.shape)
    assert_allclose(principal_root(tied + noise + noise.T), principal_root(tied), atol=1e-6)


@pytest.mark.parametrize(
    ("terms", "data", "levels", "words"),
    [
        ("(1 | mm(g))", {}, {}, "from 2"),
        ("(1 | mm(g, h, weights = w))", {}, {}, "cbind"),
        ("(1 | mm(g, h, weights = cbind(w, x)))", {}, {}, "0 or more"),
        ("(1 | mm(g, h, weights = cbind(0, 0)))", {}, {}, "above 0"),
        ("mm(g, h)", {}, {}, "`mm`"),
        ("(1 | gr(g, by = f))", {}, {}, "several levels"),
        ("(1 | gr(h, cov = A))", {}, {}, "order of the rows"),
        ("(1 | gr(h, cov = B))", {}, LEVELS, "not in the data"),
        ("(1 | gr(h, cov = A))", {"A": np.eye(4)}, LEVELS, "5 rows"),
        ("(1 | gr(h, cov = A))", {"A": np.tri(5)}, LEVELS, "symmetric"),
        ("(1 | gr(h, cov = A))", {"A": 2 - np.eye(5)}, LEVELS, "semi-definite"),
        ("(1 | gr(h, cov = A)) + (1 | h)", {}, LEVELS, "copy"),
        ("(1 | g)", {"g": [10**17 + k for k in range(12)]}, {}, "as text"),
    ],
)
def test_faults(terms, data, levels, words):
    with pytest.raises(InputError, match=words):
        lowered(f"y ~ {terms}", DATA | data, levels=levels)
