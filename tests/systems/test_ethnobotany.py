"""Indices against plain loops, the bootstrap against Rubin's closed forms, and consensus against Bayes's rule."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import bayesd
from bayesd.errors import InputError
from bayesd.plots import plot
from bayesd.schemas.questions import QueryRequest
from tests.plots.reading import texts, words

SPECIES, USES = ["aloe", "neem", "rare, $wild$", "unused"], ["food", "fuel", "none"]
N = 25
ANSWERS = (np.random.default_rng(2).random((N, 4, 3)) < np.outer([0.6, 0.55, 0.1, 0], [1, 0.7, 0])).astype(int)


def table(answers=ANSWERS, species=SPECIES, uses=USES):
    who, what = np.divmod(np.arange(answers[..., 0].size), answers.shape[1])
    columns = {"informant": [f"p{k:03}" for k in who], "sp_name": [species[k] for k in what]}
    return columns | {use: answers[..., k].ravel().tolist() for k, use in enumerate(uses)}


def fit(data=None, settings=None, **model):
    return bayesd.fit({"kind": "ethnobotany", **model}, data or table(), bayesd.Settings(seed=3, **settings or {}))


def draws(posterior, name):
    return posterior.draws([name]).values.reshape(-1, posterior.values[0].size)


@pytest.fixture(scope="module")
def survey():
    return fit()


def test_point_indices(survey):
    rows = survey.report.details["indices"]
    assert [row["CI"] for row in rows] == sorted((row["CI"] for row in rows), reverse=True)
    cited, used = ANSWERS.any(axis=2).sum(axis=0), ANSWERS.any(axis=0).sum(axis=1)
    for row in rows:
        s = SPECIES.index(row["name"])
        ur, fc, nu = ANSWERS[:, s].sum(), cited[s], used[s]
        expected = {"UR": ur, "FC": fc, "NU": nu, "CI": ur / N, "UV": ur / N, "RFC": fc / N}
        expected |= {"RI": (fc / cited.max() + nu / used.max()) / 2, "CV": nu / 3 * fc / N * ur / N}
        assert {name: row[name] for name in expected} == pytest.approx(expected)
        assert row["FL"] == pytest.approx(
            {u: 100 * ANSWERS[:, s, k].sum() / fc if fc else None for k, u in enumerate(USES)}
        )


@pytest.mark.parametrize("resample_size", [None, 7])
def test_every_index_follows_from_the_shared_weights(resample_size):
    posterior = fit(resample_size=resample_size)
    w = draws(posterior, "weight")
    means = np.einsum("isu,id->sud", ANSWERS, w)
    ci, rfc, nu = means.sum(axis=1), ANSWERS.any(axis=2).T @ w, (means > 0).sum(axis=1)
    best = np.isclose(ci, ci.max(axis=0), rtol=1e-13, atol=0)
    with np.errstate(invalid="ignore"):
        expected = {"CI": ci, "UV": ci, "RFC": rfc, "CV": nu / 3 * rfc * ci, "ranks_first": best / best.sum(axis=0)}
        expected |= {
            "RI": (rfc / rfc.max(axis=0) + nu / nu.max(axis=0)) / 2,
            "mean_use": means,
            "FL": 100 * means / rfc[:, None],
        }
    for name, values in expected.items():
        np.testing.assert_allclose(draws(posterior, name), values.reshape(-1, w.shape[1]), atol=1e-12, err_msg=name)


@pytest.mark.parametrize("resample_size", [None, 10, 1000])
def test_the_draws_have_the_exact_moments(resample_size):
    posterior, x = fit(resample_size=resample_size), ANSWERS[:, 0].sum(axis=1)
    variance = x.var() / (N + 1) * (1 + N / resample_size if resample_size else 1)
    (row,), (found,) = posterior.summary(["CI[aloe]"]), draws(posterior, "CI[aloe]")
    assert (row.mean, row.sd, row.mcse) == pytest.approx((x.mean(), variance**0.5, 0))
    assert abs(found.mean() - x.mean()) < 4 * (variance / found.size) ** 0.5
    assert abs(found.var() / variance - 1) < 4 * (2 / found.size) ** 0.5


def test_shares_are_exact_betas_or_points(survey):
    k, cited = ANSWERS[:, 1, 1].sum(), ANSWERS[:, 1].any(axis=1).sum()
    laws = {"mean_use[neem,fuel]": stats.beta(k, N - k), "FL[neem,fuel]": stats.beta(k, cited - k, scale=100)}
    for name, law in (laws | {"RFC[neem]": stats.beta(cited, N - cited), "weight[p000]": stats.beta(1, N - 1)}).items():
        (row,) = survey.summary([name])
        assert (row.sd, row.lower, row.upper) == pytest.approx((law.std(), *law.interval(0.95)))
        assert survey.probability(name, upper=law.ppf(1e-9)).probability == pytest.approx(1e-9)
        assert stats.kstest(draws(survey, name)[0], law.cdf).pvalue > 1e-4
    never, undefined = survey.summary(["mean_use[neem,none]", "FL[unused,food]"], interval="hdi")
    assert (never.mean, never.sd, never.upper, undefined.mean, undefined.sd) == (0, 0, 0, None, None)
    assert survey.probability("mean_use[neem,none]", 0, 0).probability == 1
    assert survey.report.diagnostics.reliable and "does not prove" in survey.report.notes[0]


def test_twins_share_first_place_and_unanimity_is_exact():
    posterior = fit(table(np.stack([ANSWERS[:, 0] | [1, 0, 0]] * 2, axis=1)))
    assert (draws(posterior, "ranks_first") == 0.5).all() and (draws(posterior, "RFC") == 1).all()


def test_neither_the_order_of_rows_nor_rows_of_zeros_matter(survey):
    data = table()
    rows = np.random.default_rng(0).permutation(N * 4)
    rows = rows[ANSWERS.any(axis=2).ravel()[rows] | (rows % 4 == 3)]
    other = fit({name: [column[row] for row in rows] for name, column in data.items()})
    assert other.report.details == survey.report.details and other.report.summary == survey.report.summary


def test_dropped_and_merged_rows_are_reported_and_queries_see_what_is_left():
    data = {"informant": [1, 1, 2, 3, 4], "sp_name": ["a", "a", "a", "a", "A "], "food": [0, 3, 1, None, 0]}
    posterior = fit(
        data, merge_duplicates=True, counts=True, consensus={"competence": dict.fromkeys("1234", 0.5), "answers": 4}
    )
    assert (posterior.report.details["informants"], posterior.report.details["use_reports"]) == (3, 2)
    notes = " ".join(posterior.report.notes)
    assert all(part in notes for part in ("rows are 4.", "No row is left for `3`", "Merged", "differ only in case"))
    gap = 'sum(weight[informant] * food) - mean_use["a", "food"]'
    (row,) = posterior.query(QueryRequest(expressions={"gap": gap})).summary
    assert abs(row.mean) + row.sd < 1e-12 and posterior.summary(["mean_use[a,food]"])[0].mean == pytest.approx(4 / 3)


def test_consensus_is_bayes_rule():
    rng = np.random.default_rng(5)
    answers, competence = rng.integers(0, 3, (9, 4, 3)), np.r_[0, rng.random(8)]
    request = {
        "competence": {f"p{k:03}": d for k, d in enumerate(competence)},
        "answers": 3,
        "prior": {"fuel": [0.7, 0.3, 0]},
    }
    posterior = fit(table(answers), counts=True, consensus=request)
    for (s, u), _ in np.ndenumerate(answers[0]):
        likelihood = ((answers[:, s, u] == np.arange(3)[:, None]) * competence + (1 - competence) / 3).prod(axis=1)
        chances = likelihood * request["prior"].get(USES[u], 1)
        chances, name = chances / chances.sum(), f"truth[{SPECIES[s]},{USES[u]}]"
        assert posterior.report.details["consensus"][SPECIES[s]][USES[u]] == pytest.approx(chances)
        assert posterior.probability(name, 1, 1).probability == pytest.approx(chances[1])
        assert abs((draws(posterior, name) == 0).mean() - chances[0]) < 4.5 * (0.25 / 4000) ** 0.5
    np.testing.assert_array_equal(draws(posterior, "truth")[4], draws(posterior, "truth[neem,fuel]")[0])


def test_consensus_holds_far_in_the_tail_and_an_infallible_informant_decides():
    answers = (np.arange(900) < 400).astype(int).reshape(-1, 1, 1)
    data = table(answers, uses=["food"])
    assert fit(data, consensus={"competence": 0.5}).summary(["truth"])[0].mean == pytest.approx(
        3.0**-100, rel=1e-9, abs=0
    )
    competence = dict.fromkeys(data["informant"], 0.9) | {"p000": 1}
    assert fit(data, consensus={"competence": competence}).report.details["consensus"] == {"aloe": {"food": [0, 1]}}


PAIR = {"informant": ["amina", "bao"], "sp_name": ["neem", "neem"], "food": [1, 0]}


@pytest.mark.parametrize(
    ("changes", "model", "message"),
    [
        ({"informant": ["bao", "bao"]}, {}, "Rows 1 and 2 are both for `bao` and `neem`"),
        ({"food": [1, 2]}, {}, "Row 2 of `food` is 2.*`counts`"),
        ({"food": [0.5, 2]}, {"counts": True}, "Row 1 of `food` is 0.5"),
        ({"food": [-1, 0]}, {}, "Row 1 of `food` is -1"),
        ({"village": ["x", "y"]}, {}, "`village` is text.*`uses`"),
        ({"sp_name": ["neem", " "]}, {}, "Row 2 of `sp_name` is blank"),
        ({"food": [None, None]}, {}, "null in one of `food`"),
        ({"food": 1}, {}, "no column for `uses`"),
        ({}, {"uses": ["fod"]}, "Did you mean `food`"),
        ({}, {"species": "plant"}, "no column `plant`"),
        ({"food": [1, 2]}, {"counts": True, "consensus": {"competence": 0.5}}, "`answers` to at least 3"),
        ({}, {"consensus": {"competence": 1}}, "`amina` and `bao` disagree on `food` of `neem`"),
        ({}, {"consensus": {"competence": {"amina": 1, "bao": 0}, "prior": [1, 0]}}, "`prior` rules out"),
        ({}, {"consensus": {"competence": {"amina": 0.5}}}, "no number for the informant `bao`"),
        ({}, {"consensus": {"competence": {"amina": 0.5, "boa": 0.5}}}, "Did you mean `bao`"),
        ({}, {"consensus": {"competence": 70}}, "from 0 to 1"),
        ({}, {"consensus": {"competence": 0.5, "prior": [0.5, 0.2]}}, "add up to 1"),
        ({}, {"consensus": {"competence": 0.5, "prior": [1]}}, "needs 2 probabilities"),
        ({}, {"consensus": {"competence": 0.5, "prior": {"fuel": [0.5, 0.5]}}}, "`fuel`, which is not a use"),
        ({}, {"settings": {"method": "nuts"}}, "method: nuts"),
        ({}, {"settings": {"prior_only": True}}, "prior_only"),
    ],
)
def test_refusals(changes, model, message):
    with pytest.raises(InputError, match=message):
        fit(PAIR | changes, **model)


def test_a_fit_that_runs_out_of_time_says_so_and_can_be_replayed():
    settings = bayesd.Settings(draws=50_000, max_seconds=1e-6)
    posterior = bayesd.fit({"kind": "ethnobotany"}, table(), settings)
    assert not posterior.report.diagnostics.reliable and posterior.values.shape[-1] < 50_000
    again = bayesd.fit({"kind": "ethnobotany"}, table(), settings, replay=posterior.recipe)
    np.testing.assert_array_equal(again.values, posterior.values)


def test_a_large_survey_needs_little_memory():
    rng = np.random.default_rng(0)
    who, what = np.divmod(np.flatnonzero(rng.random(1000 * 500) < 0.2), 500)
    data = {"informant": who, "sp_name": what} | {f"use{k}": rng.random(who.size) < 0.2 for k in range(20)}
    tracemalloc.start()
    posterior = fit(data, consensus={"competence": 0.6})
    assert len(posterior.summary(["FL", "truth"])) == 20_000
    assert sum(row.mean for row in posterior.summary(["ranks_first"])) == pytest.approx(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # The draws of `FL` alone would take 320 MB.
    assert "first 12 of 500 species" in words(plot(posterior, "chord"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["indices", "radial", "chord", "alluvial"])
def test_plots(survey, kind):
    assert kind in survey.plots and {"aloe", "rare, $wild$"} <= set(texts(plot(survey, kind)))
    chosen = texts(plot(survey, kind, ["neem", "RFC[rare, $wild$]"]))
    assert "neem" in chosen and "aloe" not in chosen
    assert texts(plot(fit(PAIR | {"food": [0, 0]}), kind))
    with pytest.raises(InputError, match="Did you mean `neem`"):
        plot(survey, kind, ["neme"])
