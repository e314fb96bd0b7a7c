import io
import warnings

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

import bayesd
from bayesd.errors import InputError
from bayesd.exports import export, netcdf

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    import arviz

CODE = """
y ~ normal(a[site], s); a[levels(site)] ~ normal(0, 2); s ~ gamma(3, 3)
z ~ poisson(`rate/day`); `rate/day` ~ gamma(2, 1); chain = 2 * s
"""
SITES = ["=1+1", "Århus", "x,y"]
DATA = {"y": np.sin(np.arange(30.0)), "site": SITES * 10, "z": [1, 0, 3]}
WALL = "x ~ normal(0, 1); log_likelihood += where(x > 1, -inf, 0)"


@pytest.fixture(scope="module")
def posterior():
    return bayesd.fit(CODE, DATA, bayesd.Settings(seed=1, draws=500, method="nuts"))


def opened(posterior, folder, vars=None):
    posterior.save_draws(folder / "fit.nc", vars)
    return arviz.from_netcdf(folder / "fit.nc")


def test_parquet_holds_every_draw_exactly(posterior):
    table = pq.read_table(io.BytesIO(b"".join(export(posterior, "parquet"))))
    names, values = posterior.draws()
    assert table.column_names == [".chain", ".draw", *names]
    assert table[".chain"].to_pylist() == np.repeat([1, 2, 3, 4], 500).tolist()
    np.testing.assert_array_equal(table["a[x,y]"].to_numpy().reshape(4, 500), values[names.index("a[x,y]")])


def test_arviz_reads_labels_likelihoods_and_statistics(posterior, tmp_path):
    found = opened(posterior, tmp_path)
    draws = dict(zip(*posterior.draws(), strict=True))
    assert found.posterior["a_dim_0"].values.tolist() == sorted(SITES)
    np.testing.assert_array_equal(found.posterior["a"].sel(a_dim_0="Århus"), draws["a[Århus]"])
    np.testing.assert_array_equal(found.posterior["chain_"], draws["chain"])
    assert found.posterior["rate_day"].attrs["long_name"] == "rate/day"
    np.testing.assert_array_equal(found.observed_data["z"], DATA["z"])

    means = np.stack([draws[f"a[{site}]"] for site in DATA["site"]], axis=-1)
    of_y = stats.norm.logpdf(DATA["y"], means, draws["s"][..., None])
    of_z = stats.poisson.logpmf(DATA["z"], draws["rate/day"][..., None])
    np.testing.assert_allclose(found.log_likelihood["y"], of_y, rtol=1e-10)
    np.testing.assert_allclose(found.log_likelihood["z"], of_z, rtol=1e-10)
    prior = stats.norm.logpdf(means[..., :3], 0, 2).sum(-1) + stats.gamma.logpdf(draws["s"], 3, scale=1 / 3)
    prior += stats.gamma.logpdf(draws["rate/day"], 2)
    np.testing.assert_allclose(found.sample_stats["lp"], of_y.sum(-1) + of_z.sum(-1) + prior, rtol=1e-10)

    statistics = found.sample_stats
    assert statistics["diverging"].dtype == bool and statistics["n_steps"].min() >= 1
    assert statistics["acceptance_rate"].min() > -1e-9 and statistics["acceptance_rate"].max() < 1 + 1e-9
    assert (arviz.bfmi(found) > 0.5).all()
    # Near a Gaussian in five dimensions, energy is a constant plus half a chi-square on ten degrees of freedom.
    assert 3.5 < statistics["energy"].var() < 7


def test_each_divergence_is_marked_at_its_draw(tmp_path):
    posterior = bayesd.fit(WALL, {}, bayesd.Settings(seed=1, draws=1000, method="nuts"))
    found = opened(posterior, tmp_path)
    assert int(found.sample_stats["diverging"].sum()) == posterior.report.diagnostics.divergences > 0
    assert "separate observations" in found.posterior.attrs["no_log_likelihood"]
    assert found.posterior.attrs["reliable"] == 0


def test_some_elements_make_a_block_with_gaps(tmp_path):
    posterior = bayesd.fit("B[1:3, 1:2] ~ normal(0, 1)", {}, bayesd.Settings(prior_only=True, draws=10))
    block = opened(posterior, tmp_path, ["B[3,2]", "B[1,1]"]).prior["B"]
    np.testing.assert_array_equal(block.sel(B_dim_0=3, B_dim_1=2), posterior.draws(["B[3,2]"]).values[0])
    assert block.shape == (4, 10, 2, 2) and np.isnan(block.sel(B_dim_0=1, B_dim_1=2)).all()


def test_a_likelihood_too_large_is_left_out_with_the_reason(posterior, tmp_path, monkeypatch):
    monkeypatch.setattr(netcdf, "MOST_LOG_LIKELIHOODS", 1000)
    found = opened(posterior, tmp_path)
    assert "log_likelihood" not in found and "33 observations" in found.posterior.attrs["no_log_likelihood"]


def test_a_refusal_leaves_an_existing_file_alone(posterior, tmp_path):
    (path := tmp_path / "draws.nc").write_text("earlier")
    with pytest.raises(InputError, match="no variable `b`"):
        posterior.save_draws(path, ["b"])
    assert path.read_text() == "earlier"
    with pytest.raises(InputError, match="parquet"):
        posterior.save_draws(tmp_path / "draws.xlsx")
