"""Follows a page as a reader would: from top to bottom, in an empty folder, with a service running.

python   Run, in one namespace for the page. A comment after `print(...)` that starts with a number, a bracket, a
         quotation mark, True or False is what it prints.
sh       Run by bash, with the page's earlier variables. Any error fails, HTTP errors included, unless the block has a
         comment such as `# Answers 422`.
json     A request is posted. A model alone is checked, or fitted if its data stand directly below.
bayes    A program is parsed, or fitted if its data stand directly below. So is a block with `~` and no language.
text     Directly below an example, it is that example's output, as JSON is below a command. See quotes.py.
"""

import contextlib
import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from bayesd.requests import AnyModel, check_without_data
from tests.docs.pages import ROOT
from tests.docs.quotes import holds
from tests.service.harness import PATIENCE, environment

# All that is exempt. These commands install, serve until stopped, or run the tests and benchmarks themselves.
NOT_RUN = re.compile(
    r"^(\w+=\S* )*(\.venv/bin/)?(make|docker|pip install|bayesd serve|pytest|python -m benchmarks\.\w+)\b(.*\\\n)*.*",
    re.M,
)
PYMC = re.compile(r"^import pymc\b", re.M)  # No dependency of ours, so only its syntax is checked.
EXCERPT = re.compile(r"# From (\S+\.py)\n")  # Compared with that file.
NOT_EXAMPLES = {"text", "stan", "r", "csv", "html"}

SERVICE = re.compile(r"(localhost|127\.0\.0\.1):8000\b")
ADDRESS = re.compile(r"(?<=://)[\w.:-]+|\b(?:localhost|127\.0\.0\.1)(?::\d+)?")
PRINTED = re.compile(r"""^\s*print\(.*\)  # ((?:[-−]?\d|[\[({'"]|True|False).*)""", re.M)
CURL_HTTP_ERROR = 22
CURL_OPTIONS = 'fail-with-body\nsilent\nshow-error\nnoproxy = "*"\n'


class Reader:
    def __init__(self, service, folder):
        self.api, self.address = service.api, service.url.removeprefix("http://")
        self.folder, self.home, self.names = folder / "reader", folder, {}
        self.folder.mkdir()
        (folder / ".curlrc").write_text(CURL_OPTIONS)
        (folder / "variables").touch()

    def follow(self, block):
        if block.language in NOT_EXAMPLES:
            return
        run = {"python": self.python, "sh": self.shell, "json": self.json, "bayes": self.program}.get(block.language)
        assert run, f"Nothing checks a block of `{block.language}`."
        output, below = run(block), block.below
        if output is not None and below and below.language in ("text", "json") and not is_model(below):
            assert holds(output, below.text), f"The page quotes\n{below.text}\nbut the output is\n{output[:4000]}"
            below.language = "text"

    def addressed(self, text):
        """Examples reach the test's own service and nothing else."""
        text = SERVICE.sub(self.address, text)
        assert set(ADDRESS.findall(text)) <= {self.address}, "An example may name no address but localhost:8000."
        return text

    def python(self, block):
        if excerpt := EXCERPT.match(block.text):
            assert block.text[excerpt.end() :] in (ROOT / excerpt[1]).read_text(), f"{excerpt[1]} reads otherwise."
            return None
        if PYMC.search(block.text):
            compile(block.text, "example", "exec")
            return None
        script = self.home / "example.py"
        script.write_text("\n" * block.line + self.addressed(block.text), encoding="utf-8")
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as output:
            self.names = runpy.run_path(str(script), self.names, "__main__")
        quote = " … ".join(PRINTED.findall(block.text))
        assert holds(output.getvalue(), quote), f"The comments quote {quote}, but the output is\n{output.getvalue()}"
        return output.getvalue()

    def shell(self, block):
        commands = self.addressed(NOT_RUN.sub("", block.text))
        assert not re.search("bayesd serve|pip install", commands), "Give this command a line of its own."
        for program in ("curl", "jq", "openssl"):
            if re.search(rf"\b{program} ", commands) and not shutil.which(program):
                pytest.skip(f"This page needs {program}.")
        refusals = re.findall(r"# Answers (\d{3})\b", commands)
        variables = self.home / "variables"
        start = f"source {variables}; trap 'export -p > {variables}' EXIT; set -au{'' if refusals else 'e'}"
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-c", f"{start} -o pipefail\n{commands}"],
            cwd=self.folder,
            env=environment() | {"PATH": path, "CURL_HOME": str(self.home), "COLUMNS": "120"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=5 * PATIENCE,
        )
        shown = f"Exit status {done.returncode}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        assert re.findall(r"returned error: (\d{3})", done.stderr) == refusals, shown
        assert done.returncode in ((0, CURL_HTTP_ERROR) if refusals else (0,)), shown
        return done.stdout

    def json(self, block):
        document = json.loads(block.text)
        if is_model(block):
            return self.post(document) if "model" in document else self.model(document, block.below)
        return None

    def program(self, block):
        return self.model({"kind": "program", "code": block.text}, block.below)

    def model(self, model, below):
        check_without_data(TypeAdapter(AnyModel).validate_python(model))
        if below and below.language == "json" and not is_model(below):
            self.post({"model": model, "data": json.loads(below.text)})

    def post(self, request):
        path = "/v1/batches" if "variations" in request else "/v1/fits"
        response = self.api.post(path, json=request, params={"wait": PATIENCE})
        assert response.status_code == 200 and response.json()["status"] == "succeeded", response.text
        return response.text


def is_model(block):
    """A model, or a request that holds one."""
    return block.language == "json" and re.search(r'"kind":\s*"(program|formula|template)"', block.text) is not None
