"""What `bayesd fit` and `bayesd check` compute, print and write, here and on a service."""

import json

import numpy as np
import pytest
from scipy import stats

POSTERIOR = stats.beta(56, 37)
REGRESSION = {"kind": "template", "name": "linear_regression"}


def rows_of(result):
    assert result.exit_code == 0, result.output
    return {row["name"]: row for row in json.loads(result.stdout)["summary"]}


def test_a_coin(anywhere):
    result = anywhere("fit coin.bayes coin.json")
    assert result.exit_code == 0
    header, row = (line.split() for line in result.stdout.splitlines()[:2])
    figures = [POSTERIOR.mean(), POSTERIOR.std(), *POSTERIOR.ppf([0.025, 0.5, 0.975])]
    assert (header, row) == (["mean", "sd", "2.5%", "median", "97.5%"], ["p", *(f"{x:.3f}" for x in figures)])
    assert result.stdout.endswith("Reliable (method exact)\n")


@pytest.mark.parametrize(
    "line",
    [
        "fit --formula 'y ~ x + g' --formula 'sigma ~ g' --prior 'b=normal(0, 5)' --levels g=b,a table.csv",
        "fit request.json --seed 3 --var beta --prob 0.8 --hdi",
        "fit averaging.json table.csv --option g=10",
    ],
)
def test_a_service_gives_the_same_output_and_the_same_draws(bayesd, shared, files, line):
    z, x, noise = np.random.default_rng(1).normal(size=(3, 20))
    data = {"z": z.tolist(), "y": (x + noise).tolist(), "x": x.tolist()}
    (files / "request.json").write_text(json.dumps({"model": REGRESSION, "data": data}))
    (files / "averaging.json").write_text('{"kind": "model_averaging", "response": "y"}')
    here, there = bayesd(f"{line} --save-draws here.csv"), bayesd(f"{line} --save-draws there.csv --url {shared.url}")
    assert (here.exit_code, here.stdout) == (0, there.stdout)
    assert (files / "here.csv").read_bytes() == (files / "there.csv").read_bytes()
    here, there = (json.loads(bayesd(f"{line} --json {where}").stdout) for where in ("", f"--url {shared.url}"))
    assert here == there | {"id": None}
    assert shared.api.peek(there["id"])["diagnostics"] == here["diagnostics"]


def test_a_formula_heeds_its_options(bayesd):
    rows = rows_of(bayesd("fit --formula 'y ~ x + g' --levels g=b,a --family student --prior nu=30 table.csv --json"))
    assert rows["b_x"]["lower"] < 2 < rows["b_x"]["upper"]
    assert rows["b_ga"]["lower"] < -1 < rows["b_ga"]["upper"]


def test_a_template_takes_options_and_priors(bayesd):
    line = "fit --template proportion --option response=r --prior 'p=beta(2, 3)' --set r=[5] --set n=[9] --json"
    assert rows_of(bayesd(line))["p"]["mean"] == pytest.approx(7 / 14)


def test_options_come_before_the_settings_of_a_request(bayesd, files):
    request = {"model": {"kind": "program", "code": "p ~ beta(1, 1)"}, "settings": {"chains": 2, "draws": 10}}
    bayesd("fit - --prior-only --draws 20 --save-draws p.json", input=json.dumps(request))
    assert np.shape(json.loads((files / "p.json").read_text())["draws"]["p"]) == (2, 20)


def test_a_table_with_reading_options_and_a_scalar_beside_it(anywhere):
    table = "Würfe\r\nr;n\r\n20;1\r\n?;1\r\n35;1\r\nend of file".encode("cp1252")
    line = "fit coin.bayes - --encoding cp1252 --missing ? --last-row 5 --set n=50 --json"
    result = anywhere(line, input=table)
    assert rows_of(result)["p"]["mean"] == pytest.approx(56 / 102)
    assert "--set replaced the column `n`." in json.loads(result.stdout)["notes"]


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_model_as_editors_save_it(bayesd, files, ending):
    for name, text in {
        "m.bayes": "# é\nr ~ binomial(n, p)\np ~ beta(1, 1)",
        "m.json": '{"kind": "program",\n"code": "r ~ binomial(n, p); p ~ beta(1, 1)"}',
    }.items():
        (files / name).write_text(text, "utf-8-sig", newline=ending)
        assert rows_of(bayesd(f"fit {name} coin.json --json"))["p"]["mean"] == pytest.approx(POSTERIOR.mean())


def test_an_unreliable_fit_is_shown_and_exits_with_3(anywhere):
    result = anywhere("fit coin.bayes coin.json --method nuts --draws 10")
    assert result.exit_code == 3
    assert "NOT RELIABLE" in result.stdout and "Problem: " in result.stdout


def test_a_plot_that_fails_loses_neither_the_fit_nor_the_other_files(anywhere, files):
    result = anywhere("fit coin.bayes coin.json --plot trase.svg --plot forest=p.png --save-draws p.parquet --json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["status"], report["error"]["code"]) == (2, "succeeded", "invalid_input")
    assert "trase" in result.stderr and not (files / "trase.svg").exists()
    assert [(files / name).read_bytes()[:4] for name in ("p.png", "p.parquet")] == [b"\x89PNG", b"PAR1"]


def test_a_long_summary_says_that_it_was_cut(bayesd):
    code = "z[1:201] ~ normal(0, 1)"
    assert "first 200 rows" in bayesd("fit - --prior-only", input=code).stdout
    assert "z[201]" in bayesd("fit - --prior-only --var z", input=code).stdout


def test_check(anywhere):
    result = anywhere("check --formula 'y ~ x' table.csv")
    assert result.exit_code == 0
    assert "Observed: y\n" in result.stdout and "~ normal(" in result.stdout
    assert json.loads(anywhere("check coin.bayes coin.json --json").stdout)["parameters"] == ["p"]
