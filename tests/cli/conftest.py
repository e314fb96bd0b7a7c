import math
import os
import shlex
from unittest import mock

import pytest
from typer.testing import CliRunner

from app.cli import cli
from tests.service.conftest import shared  # noqa: F401


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A working folder with a coin, and a table whose slope is 2."""
    monkeypatch.chdir(tmp_path)
    rows = [
        f"{'ab'[k % 2]},{math.sin(k):.3f},{2 * math.sin(k) + k % 2 + 0.3 * math.sin(k * k):.3f}\n" for k in range(30)
    ]
    (tmp_path / "table.csv").write_text("g,x,y\n" + "".join(rows))
    (tmp_path / "coin.bayes").write_text("r ~ binomial(n, p)\np ~ beta(1, 1)\n")
    (tmp_path / "coin.json").write_text('{"r": 55, "n": 91}')
    return tmp_path


@pytest.fixture
def bayesd(monkeypatch):
    """Runs a command line in this process."""
    monkeypatch.delenv("COLUMNS", raising=False)
    with mock.patch.dict(os.environ):  # The command limits the threads of its process.
        yield lambda line, **options: CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False, **options)


@pytest.fixture(params=["here", "on a service"])
def anywhere(request, bayesd):
    where = "" if request.param == "here" else f" --url {request.getfixturevalue('shared').url}"
    return lambda line, **options: bayesd(line + where, **options)
