"""The client against a real service."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesd
from bayesd.client import Client, RequestRefused, ServiceError, StillRunning
from bayesd.schemas.resources import Fit
from tests.service.models import lasting

COIN = "r ~ binomial(n, p); p ~ beta(1, 1)"
TOSSES = {"r": 55, "n": 91}
POSTERIOR = stats.beta(56, 37)


@pytest.fixture
def client(shared):
    with Client(shared.url) as made:
        yield made


def newest(client):
    return next(client.fits())


def test_a_coin_and_all_that_can_be_asked_of_it(client):
    fit = client.fit(COIN, TOSSES)
    assert fit.summary[0].mean == pytest.approx(POSTERIOR.mean())
    assert client.summary(fit, "p", prob=0.5)[0].upper == pytest.approx(POSTERIOR.ppf(0.75))
    assert client.probability(fit.id, "p", lower=0.5).probability == pytest.approx(POSTERIOR.sf(0.5))
    assert client.marginal_likelihood(fit).log_marginal_likelihood == pytest.approx(-np.log(92))
    assert client.mode(fit).maximum_likelihood[0].estimate == pytest.approx(55 / 91, rel=1e-5)
    assert client.sensitivity(fit).sensitivity[0].name == "p"
    (odds,) = client.query(fit, {"odds": "p / (1 - p)"}).summary
    assert abs(odds.mean - 56 / 36) < 4 * odds.mcse
    (heads,) = client.predict(fit, {"n": np.int64(10)}, kind="mean").summary
    assert heads.mean == pytest.approx(10 * POSTERIOR.mean(), abs=4 * heads.mcse + 1e-9)
    assert client.plot(fit, fit.plots[0], format="png").startswith(b"\x89PNG")
    assert client.get_request(fit).model.kind == fit.kind
    assert client.get_fit(fit) == client.wait(fit) == list(client.events(fit))[-1] == fit

    sure = client.fit(COIN.replace("1, 1", "20, 20"), TOSSES)
    factor = special.betaln(56, 37) - special.betaln(75, 56) + special.betaln(20, 20)
    assert client.compare([fit, sure], np.array([1, 1])).log_bayes_factors[0][1] == pytest.approx(factor)
    client.delete_fit(sure)
    assert sure.id not in [listed.id for listed in client.fits()]


def test_draws_are_those_of_the_library_bit_for_bit(client, tmp_path):
    code = "y ~ student_t(4, m[g], 1); m[levels(g)] ~ normal(0, 5); chain = m['a,b'] ^ 9999"
    data = {"y": np.array([2.1, 3.3, 4.9], np.float32), "g": ["a,b", "a,b", "c\u2028d"]}
    settings = bayesd.Settings(seed=5, chains=3, draws=50)
    fit, expected = client.fit(code, data, settings), bayesd.fit(code, data, settings).draws()
    draws = client.draws(fit)
    assert list(draws) == expected.names
    np.testing.assert_array_equal(list(draws.values()), expected.values)
    assert np.isinf(draws["chain"]).any()
    assert list(client.events(fit))[-1] == fit
    client.save_draws(fit, tmp_path / "m.csv", "m")
    assert pd.read_csv(tmp_path / "m.csv").shape == (150, 4)


def test_a_data_frame_keeps_its_categories_and_its_gaps(client):
    dose = pd.Categorical(["low", "high"] * 10, ["low", "high"])
    frame = pd.DataFrame({"dose": dose, "y": np.sin(np.arange(20)) + 3 * (dose == "high")})
    frame.loc[0, "y"] = np.nan
    model = {"kind": "formula", "formula": "y ~ dose"}
    fit = client.fit(model, frame)
    effect = next(row for row in fit.summary if row.name == "b_dosehigh")
    assert abs(effect.mean - np.diff(frame.groupby("dose").y.mean())[0]) < 4 * effect.mcse
    assert any("Dropped 1 of 20" in note for note in fit.notes)
    assert client.loo(fit).observations == 19
    assert 0.5 < client.r_squared(fit).summary[0].mean < 1
    assert [point.at["dose"] for point in client.conditional_effects(fit, "dose").effects[0].points] == ["low", "high"]
    assert len(client.predict(fit, frame[:3][["dose"]]).summary) == 3
    assert "b_dosehigh" in client.check(model, frame).code


def test_a_system_reads_columns_in_the_order_that_they_were_sent(client):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"wage": rng.normal(0, 10, 40), "jobs": rng.normal(0, 1, 40)})
    model = {"kind": "structural_var", "A": [[1, 0], ["normal(0, 1)", 1]], "lags": 1}
    fit = client.fit(model, frame)
    assert np.diag(fit.details["Omega"]).argmax() == 0
    assert client.fit(model, frame[["jobs", "wage"]]).id != fit.id


def test_files_are_uploaded_with_their_options(client, tmp_path):
    (path := tmp_path / "tosses.csv").write_bytes(content := b"r;n;who\n20;40;1\n35;51;2\n")
    table = client.upload(path, text=["who"], delimiter="semicolon")
    assert [column.type for column in table.columns] == ["number", "number", "text"]
    assert client.upload(io.BytesIO(content)) == client.upload(content) != table == client.get_dataset(table.id)
    assert client.fit(COIN, dataset=table).summary[0].mean == pytest.approx(POSTERIOR.mean())
    with pytest.raises(RequestRefused, match="`delimeter` is not a known field"):
        client.upload(path, delimeter=";")
    client.delete_dataset(table)
    with pytest.raises(ServiceError, match="no dataset"):
        client.get_dataset(table)


def test_a_batch(client):
    batch = client.batch(COIN, ({"r": r} for r in np.array([55, 92])), {"n": 91}, expressions={"q": "1 - p"})
    assert [row.name for row in batch.results[0].summary] == ["p", "q"]
    assert batch.results[1].error.is_refusal
    assert client.cancel_batch(batch) == client.get_batch(batch.id) == batch
    client.delete_batch(batch)
    with pytest.raises(ServiceError, match="no batch"):
        client.get_batch(batch)


def test_the_state_of_the_service(client):
    assert client.is_alive() and client.is_ready()
    assert "# TYPE" in client.metrics()
    assert "ab_test" in [template.name for template in client.templates()]


def test_a_wrong_model_is_the_error_that_the_library_raises(client):
    code = "p ~ beta(1, 1)\nr ~ binomal(n, p)"
    with pytest.raises(bayesd.errors.InputError) as local:
        bayesd.fit(code, TOSSES)
    with pytest.raises(RequestRefused) as remote:
        client.fit(code, TOSSES)
    assert (str(remote.value), remote.value.place) == (str(local.value), (2, 5))
    assert remote.value.problem.status == 422


def interrupt(progress):
    raise KeyboardInterrupt


def test_an_interruption_cancels_only_a_fit_that_the_call_started(client):
    request = lasting()
    with pytest.raises(KeyboardInterrupt):
        client.fit(**request, monitor=interrupt)
    assert newest(client).status == "cancelled"

    theirs = client.start_fit(**request)
    with pytest.raises(KeyboardInterrupt):
        client.fit(**request, monitor=interrupt)
    assert client.get_fit(theirs).status in ("queued", "running")
    assert client.cancel_fit(theirs).status == "cancelled"


def test_waiting_does_not_restart_a_fit_that_someone_cancelled(client):
    with pytest.raises(ServiceError, match="cancelled"):
        client.fit(**lasting(), monitor=lambda _: client.cancel_fit(newest(client)))
    assert isinstance(last := list(client.events(newest(client)))[-1], Fit) and last.status == "cancelled"


def test_a_timeout_leaves_the_fit_running(shared):
    with Client(shared.url, timeout=0.1) as client:
        with pytest.raises(StillRunning):
            client.fit(**lasting())
        assert newest(client).status in ("queued", "running")
        client.cancel_fit(newest(client))


def test_the_client_loads_neither_the_service_nor_a_numerical_library():
    script = "import sys, bayesd.client; assert not {'app', 'worker', 'numpy', 'numba'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)
