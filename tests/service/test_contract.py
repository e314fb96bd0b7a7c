"""The service keeps to its OpenAPI document, whatever it is sent."""

import re
import subprocess
import sys
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.service.models import coin, request

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance"

PROGRAMS = [
    "y ~ normal(a[g] + b * x, s); a[1:2] ~ normal(0, t); b ~ normal(0, 1); s ~ exponential(1); t ~ exponential(1)",
    "m[1] = 0; for i in 2:n { m[i] = r * y[i - 1] }; y ~ student_t(3, m, 1); r ~ uniform(-1, 1)",
    "k ~ bernoulli(inv_logit(X @ w)); w[1:2] ~ normal(0, 2); total = sum(exp(w)) / 2",
    "g ~ categorical(p); p ~ dirichlet([1, 1]); big = p[1] > 0.5",
]
DATA = {"n": 3, "y": [0.5, -1.0, 2.0], "x": [1, 2, 3], "g": [1, 2, 1], "k": [0, 1, 1], "X": [[1, 0], [0, 1], [1, 1]]}
TOKEN = re.compile(r"[\w.]+|\S")
TOKENS = sorted({*TOKEN.findall(" ".join(PROGRAMS)), "1e308", "99999999999", "^", "\n", "'", "é", "\0", ""})
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e308, 1e308) | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=1), inner, max_size=1),
    max_leaves=6,
)


def test_schemathesis_finds_no_server_error_and_no_mismatch(api, shared, tmp_path):
    fit_id = api.fit(coin())["id"]
    readers = ['include-method = "GET"', 'include-path-regex = "/(query|predictions|conditional-effects)$"']
    (tmp_path / "schemathesis.toml").write_text(
        "".join(f'[[operations]]\n{chosen}\nparameters = {{ "path.fit_id" = "{fit_id}" }}\n' for chosen in readers)
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{shared.url}/openapi.json", "--seed", "1"]
    options = ["--checks", f"{CHECKS},response_schema_conformance", "--max-examples", "30", "--request-timeout", "60"]
    phases = ["--phases", "examples,coverage,fuzzing"]
    result = subprocess.run([*command, *options, *phases], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_programs_that_get_mangled_are_valid(api):
    for code in PROGRAMS:
        api.fit(request(code, DATA, method="auto", draws=20))


@st.composite
def mangled_programs(draw):
    tokens = TOKEN.findall(draw(st.sampled_from(PROGRAMS)))
    for _ in range(draw(st.integers(0, 2))):
        at = draw(st.integers(0, len(tokens) - 1))
        alike = [token for token in TOKENS if token[:1].isalnum() == tokens[at][:1].isalnum()]
        tokens[at] = draw(st.sampled_from(alike))
    return " ".join(tokens)


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(code=mangled_programs(), changes=st.dictionaries(st.sampled_from(sorted(DATA)), VALUES, max_size=1))
def test_no_program_or_data_crashes_or_hangs_a_worker(shared, code, changes):
    fitted = request(code, DATA | changes, method="auto", seed=1, draws=20, warmup=20, max_seconds=5)
    answer = shared.api.post_fit(fitted).json()
    problem = answer.get("error") or answer
    assert answer["status"] == "succeeded" or problem["code"] in ("invalid_input", "limit_exceeded", "fit_failed")


def test_the_api_process_loads_no_numerical_library():
    script = (
        "import sys, app.cli, app.server; from app.routes.models import list_templates; list_templates();"
        "assert not {'numpy', 'numba', 'scipy', 'pyarrow'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
