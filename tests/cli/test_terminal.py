"""Digits, narrow terminals, users' labels, the progress bar, Ctrl-C and start-up."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from rich.cells import cell_len

from app.cli.digits import last_place, spell
from bayesd.schemas.results import SummaryRow
from tests.service.harness import BAYESD, PATIENCE, environment, eventually
from tests.service.models import lasting


@pytest.mark.parametrize(
    ("mean", "sd", "shown"),
    [
        (0.60215, 0.0505, "0.602"),
        (251.405, 6.8, "251.4"),
        (123456.7, 2400, "123457"),
        (1000000.00123, 0.0004, "1000000.00123"),
        (-0.0004, 1, "-0.0004"),
        (3.14159e-9, 2e-11, "3.142e-09"),
        (6.02214e23, 3e20, "6.0221e+23"),
        (42.3, 5000, "42"),
        (1 / 3, 0, "0.333333"),
        (0.1, 1e-300, "0.100000000000000"),
        (None, None, "-"),
    ],
)
def test_a_mean_has_the_digits_that_its_sd_supports(mean, sd, shown):
    row = SummaryRow.model_construct(sd=sd, lower=None, upper=None)
    assert spell(mean, last_place(row)) == shown


def test_a_heavy_tail_does_not_round_the_median_away():
    assert spell(1.234, last_place(SummaryRow.model_construct(sd=1e6, lower=0.1, upper=8.1))) == "1.2"


@pytest.mark.parametrize("width", [10, 40, 60])
def test_a_narrow_terminal_loses_columns_but_no_digits(bayesd, width):
    line, code = (
        "fit - --method nuts",
        "a_name_that_is_much_too_long_to_fit ~ normal(12345, 1); y ~ normal(a_name_that_is_much_too_long_to_fit, 1)",
    )
    wide, narrow = (bayesd(f"{line} --set y=12345", input=code, env={"COLUMNS": str(n)}).stdout for n in (200, width))
    table = narrow.partition("\n\n")[0].splitlines()
    whole, kept = (dict(zip(t[0].split(), t[1].split()[1:], strict=True)) for t in (wide.splitlines(), table))
    assert {"mean", "2.5%", "97.5%"} <= kept.keys() and kept.items() < whole.items()
    assert "".join(row.split()[0] for row in table[1:]) == "a_name_that_is_much_too_long_to_fit"
    assert max(map(cell_len, table)) <= max(width, 36)


def test_labels_are_neither_markup_nor_escapes(bayesd):
    labels = ["[bold]a[/bold]", "[/]", ":smile:", "\x1b]0;title\x07", "\x9b2J", "a\nb", "\u202eb"]
    code = "y ~ normal(m[g], 1); m[levels(g)] ~ normal(0, 1)"
    request = {"model": {"kind": "program", "code": code}, "data": {"g": labels, "y": [1] * len(labels)}}
    results = [bayesd(f"fit - {more}", input=json.dumps(request)) for more in ("", "--json", "--var 'm[\x1b[/]'")]
    for shown in ["[bold]a[/bold]", "[/]", ":smile:", r"\x1b]0;title\x07", r"\x9b2J", r"a\nb", r"\u202eb"]:
        assert f"m[{shown}]" in results[0].stdout
    assert {row["name"] for row in json.loads(results[1].stdout)["summary"]} == {f"m[{label}]" for label in labels}
    assert r"\x1b[/]" in results[2].stderr
    assert all(result.output.replace("\n", "").isprintable() for result in results)


@contextlib.contextmanager
def lasting_fit(files, *options, **streams):
    (files / "lasting.json").write_text(json.dumps(lasting()))
    command = [BAYESD, "fit", "lasting.json", "--json", *options]
    with subprocess.Popen(command, env=environment() | {"TERM": "xterm"}, stdout=subprocess.PIPE, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_terminal_shows_progress_until_ctrl_c(files):
    screen, device = pty.openpty()
    with lasting_fit(files, stderr=device) as process, os.fdopen(screen, "rb", buffering=0) as terminal:
        os.close(device)
        shown = b""
        while b"sampling" not in shown:
            shown += terminal.read(4096)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # The end of a terminal's output.
            while True:
                shown += terminal.read(4096)
        assert (process.wait(PATIENCE), process.stdout.read()) == (130, b"")
    assert b"%" in shown and b"Interrupted" in shown and b"Traceback" not in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # The cursor is back.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_cancels_the_fit_on_the_service(files, shared, number):
    def running():
        return [fit["id"] for fit in shared.api.get("/v1/fits").json()["fits"] if fit["status"] == "running"]

    with lasting_fit(files, "--url", shared.url, stderr=subprocess.PIPE) as process:
        (fit_id,) = eventually(running)
        process.send_signal(number)
        assert process.wait(PATIENCE) == 130
        assert f"{fit_id} was cancelled" in process.stderr.read().decode()
    assert shared.api.peek(fit_id)["status"] == "cancelled"


@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("fit --help", "bayesd numpy httpx"),
        ("fit coin.bayes coin.json --url URL", "numpy numba pyarrow"),
        ("fit coin.bayes coin.json", "httpx matplotlib"),
    ],
)
def test_a_command_loads_only_what_it_uses(shared, line, unused):
    command = [sys.executable, "-X", "importtime", "-m", "app", *line.replace("URL", shared.url).split()]
    report = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in loaded
    assert not loaded & {*unused.split(), "fastapi", "redis", "celery", "structlog"}
