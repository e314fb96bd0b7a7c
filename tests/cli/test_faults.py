"""Bad input is shown where it is, and ends with its own exit code."""

import json
import socket

import pytest

from tests.service.harness import Command


def test_a_fault_in_a_program_has_a_caret(anywhere, files):
    (files / "m.bayes").write_text("p ~ beta(1, 1)\n\t字 = 1; r ~ binomal(n, p)\n", "utf-8-sig", newline="\r\n")
    result = anywhere("fit m.bayes coin.json")
    first, *excerpt = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (2, "")
    assert first.startswith("m.bayes:2:13: error: ") and "`binomial`" in first
    assert excerpt == ["  2 |  字 = 1; r ~ binomal(n, p)", "    |              ^"]


def test_a_caret_in_a_long_line_stays_on_a_narrow_terminal(bayesd):
    code = "a = " + "1 + " * 50 + "oops" + " + 1" * 50 + "; p ~ normal(a, 1)"
    *_, line, caret = bayesd("check -", input=code, env={"COLUMNS": "40"}).stderr.splitlines()
    assert len(line) <= 40 and line[caret.index("^") :].startswith("oops")


def test_a_fault_in_the_second_formula(anywhere):
    lines = anywhere("fit --formula 'y ~ x' --formula 'sigma ~ g + * x' table.csv").stderr.splitlines()
    assert lines[1:] == ["  1 | sigma ~ g + * x", "    |             ^"]


def test_a_refusal_comes_with_what_was_skipped_in_the_file(anywhere):
    result = anywhere("fit coin.bayes -", input='{"r": 55, "n": "91"}')
    assert result.exit_code == 2
    assert "`n` is a single piece of text" in result.stderr


def test_an_ambiguous_table_names_the_file_and_the_option(anywhere, files):
    (files / "t.csv").write_text("r;n\n1,234;5\n")
    result = anywhere("fit coin.bayes t.csv --json")
    assert result.exit_code == 2
    assert result.stderr.startswith("t.csv: error: ") and "--decimal" in result.stderr
    assert json.loads(result.stdout)["error"]["errors"][0]["field"] == "decimal"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent.bayes", "Cannot read absent.bayes"),
        ("coin.bayes .", "Cannot read ."),
        ("table.csv coin.bayes", "The model comes first"),
        ("coin.json", "neither a request"),
        ("coin.bayes coin.json table.csv", "one file too many"),
        ("- coin.json", "stdin is empty"),
        ("- -", "not both"),
        ("wide.bayes", "not UTF-8"),
        ("broken.json", "broken.json:2:"),
        ("whole.json coin.json", "Both the request's `data` and coin.json hold `r`"),
        ("named.json", "needs --url"),
        ("--formula y~x --template t_test", "either"),
        ("--template t_tset table.csv", "`t_test`"),
        ("coin.bayes coin.json --family poisson", "only to a formula"),
        ("coin.bayes coin.json --prior p=0.5", "no --option or --prior"),
        ("coin.bayes --sheet A", "--sheet says how to read a data file"),
        ("coin.bayes --set n=1", "--prior-only"),
        ("coin.bayes --set n", "NAME=VALUE"),
        ("coin.bayes --set n=1,5", "not JSON"),
        ("coin.bayes --set n=1 --set n=2", "twice"),
        ("coin.bayes coin.json --chains 0", "chains"),
        ("coin.bayes coin.json --prob 95", "prob"),
        ("coin.bayes coin.json --encoding klingon", "character set"),
        ("coin.bayes coin.json --save-draws ./coin.json", "overwrite"),
        ("coin.bayes coin.json --save-draws p.xls", ".parquet"),
        ("coin.bayes coin.json --plot absent/trace.svg", "folder"),
        ("coin.bayes coin.json --plot trace=coin.bayes/p.svg", "folder"),
        ("coin.bayes coin.json --url localhost", "http://"),
    ],
)
def test_bad_input(bayesd, files, line, cause):
    model = {"kind": "program", "code": "r ~ binomial(n, p); p ~ beta(1, 1)"}
    (files / "wide.bayes").write_text(model["code"], "utf-16")
    (files / "broken.json").write_text('{"model":\n {"kind": program}}')
    (files / "whole.json").write_text(json.dumps({"model": model, "data": {"r": 1}}))
    (files / "named.json").write_text(json.dumps({"model": model, "dataset": "d"}))
    result = bayesd(f"fit {line} --json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (2, "failed")
    assert cause in result.stderr


def test_a_service_that_is_not_there_exits_with_4(bayesd):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = bayesd(f"fit coin.bayes coin.json --json --url http://127.0.0.1:{unheard.getsockname()[1]}")
    assert (result.exit_code, json.loads(result.stdout)["error"]["code"]) == (4, "unavailable")


def test_the_key_comes_from_the_environment(bayesd, files, shared):
    key = "a-key-of-enough-length"
    with Command(files / "api", "api", "--port", "0", api_keys=key, redis_url=shared.redis_url) as api:
        line = f"fit coin.bayes coin.json --url {api.await_event('listening')['url']}"
        refused = bayesd(line, env={"BAYESD_API_KEY": key[::-1]})
        assert refused.exit_code == 4
        assert "BAYESD_API_KEY" in refused.stderr and key[::-1] not in refused.output
        assert bayesd(line, env={"BAYESD_API_KEY": key}).exit_code == 0
