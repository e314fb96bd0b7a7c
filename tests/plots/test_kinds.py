"""What holds for every kind of plot."""

import numpy as np
import pytest

import bayesd
from bayesd.errors import InputError
from bayesd.plots import plot
from bayesd.plots.chains import rank_counts
from bayesd.plots.forest import forest
from bayesd.plots.subjects import estimate
from bayesd.progress import unwatched
from bayesd.schemas.results import SummaryRow
from tests.plots.reading import texts, words

SHARED = ["posterior", "trace", "rank", "forest", "pair", "predictive"]
LABELS = ["$a$", "<b>&", "_c", "日本", "x\x07y"]
GROUPS = "y ~ normal(m[g], 1); m[levels(g)] ~ normal(0, 3)"
ODD = "x ~ normal(0, 1); c = 3; never = log(-1 - abs(x)); half = log(x); huge = 1e300 * x; tiny = 1e-300 * x"


@pytest.fixture(scope="module")
def groups():
    return bayesd.fit(GROUPS, {"y": np.arange(5.0), "g": LABELS}, bayesd.Settings(draws=50))


@pytest.mark.parametrize("kind", SHARED)
def test_a_restored_fit_gives_the_same_bytes_and_an_unreliable_one_says_so(groups, kind):
    def restored(reliable):
        recipe = groups.recipe | {"reliable": reliable}
        return bayesd.restore(GROUPS, groups.source.data, groups.settings, groups.values, recipe)

    svg = plot(groups, kind)
    assert svg == plot(restored(True), kind) and "not reliable" not in words(svg)
    assert "not reliable" in words(plot(restored(False), kind, None if kind == "predictive" else ["m[_c]"]))
    if kind != "predictive":
        assert {"m[$a$]", "m[<b>&]", "m[_c]", "m[日本]", "m[x\ufffdy]"} <= set(texts(svg))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "draws"), [("posterior", 4), ("rank", 4), *((kind, 300) for kind in SHARED[:5])])
def test_constant_undefined_and_extreme_quantities_are_drawn(kind, draws):
    fit = bayesd.fit(ODD, {}, bayesd.Settings(chains=1, draws=draws, prior_only=True))
    assert "never" in words(plot(fit, kind, ["c", "never", "half", "huge", "tiny"]))


def test_too_many_elements_are_cut_with_a_note_and_scalars_come_first():
    fit = bayesd.fit("theta[1:300] ~ normal(mu, 1); mu ~ normal(0, 1)", {}, bayesd.Settings(draws=50, prior_only=True))
    svg = plot(fit, "forest")
    assert "Showing the first 50 of 301 elements" in words(svg) and "mu" in texts(svg)
    assert "Showing" not in words(plot(fit, "forest", ["theta[7]", "mu", "theta[7]"]))


def test_constants_are_drawn_only_on_request():
    fit = bayesd.fit("x ~ normal(0, 1); one = x < 1e9", {}, bayesd.Settings(prior_only=True))
    assert "one" not in texts(plot(fit, "forest")) and "always 1" in texts(plot(fit, "posterior", ["one"]))


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_forest_draws_the_summary(groups):
    ends = dict(forest(groups, None, unwatched).keys)["95%"].get_xdata().reshape(-1, 3)[:, :2]
    np.testing.assert_allclose(np.ptp(ends, axis=1), 2 * 1.959964 * 0.9**0.5, rtol=1e-6)
    np.testing.assert_allclose(np.sort(ends.mean(axis=1)), 0.9 * np.arange(5), atol=1e-9)


def test_ranks_are_level_for_ties_and_not_for_chains_apart():
    rng = np.random.default_rng(0)
    assert np.abs(rank_counts(rng.integers(0, 2, (4, 5000)).astype(float), 10) - 1).max() < 4.5 / 500**0.5
    assert rank_counts(np.arange(40.0).reshape(2, 20), 2).tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize(
    ("figures", "written"),
    [
        ((0.6031, 0.5012, 0.6993), "0.603 [0.501, 0.699]"),
        ((-0.001, -2.0, 2.04), "0.0 [-2.0, 2.0]"),
        ((4.0, 1.0, 8.0), "4 [1, 8]"),
        ((2e-9, 1e-9, 3.5e-9), "2e-09 [1e-09, 3.5e-09]"),
        ((1000.0002, 1000.0001, 1000.0003), "1000.000200 [1000.000100, 1000.000300]"),
    ],
)
def test_estimates_have_the_digits_that_matter(figures, written):
    assert (
        estimate(SummaryRow.model_construct(**dict(zip(("median", "lower", "upper"), figures, strict=True)))) == written
    )


def test_refusals_name_what_there_is(groups):
    assert groups.plots == SHARED
    with pytest.raises(InputError, match=r"Did you mean `trace`\? It has posterior, trace, rank, forest, pair, predic"):
        plot(groups, "traces")
    with pytest.raises(InputError, match="no observations to replicate"):
        plot(bayesd.fit("x ~ normal(0, 1)", {}, bayesd.Settings(prior_only=True)), "predictive")
    with pytest.raises(InputError, match="`svg` or `png`"):
        plot(groups, "trace", format="pdf")
    with pytest.raises(InputError, match="no variable `n`"):
        plot(groups, "trace", ["n"])


def test_pairs_mark_the_divergences():
    code = "x[1:2] ~ normal(0, 1); log_likelihood += where(x[1] > 1, -inf, 0)"
    walled = bayesd.fit(code, {}, {"seed": 1, "draws": 200, "method": "nuts"})
    assert f"of {walled.report.diagnostics.divergences:,} divergences" in words(plot(walled, "pair"))
