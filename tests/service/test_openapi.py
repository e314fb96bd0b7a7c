"""The OpenAPI document is good to build on: its names hold still, its examples run and a generated client works."""

import importlib
import io
import json
import subprocess
import sys

import pytest
from scipy import stats

from app.config import ApiConfig
from app.main import create_app
from bayesd.requests import KINDS

DOCUMENT = create_app(ApiConfig()).openapi()
OPERATIONS = {
    operation["operationId"]: (method.upper(), path, operation)
    for path, operations in DOCUMENT["paths"].items()
    for method, operation in operations.items()
}
EXAMPLES = {
    (name, example_name): example["value"]
    for name, (_, _, operation) in OPERATIONS.items()
    for content in operation.get("requestBody", {}).get("content", {}).values()
    for example_name, example in content.get("examples", {}).items()
}
# Generated clients name their functions after these, so none may change.
PUBLISHED = """
    cancel_batch cancel_fit check_model compare_fits create_batch create_dataset create_fit delete_batch delete_dataset
    delete_fit get_batch get_conditional_effects get_dataset get_draws get_fit get_liveness get_loo
    get_marginal_likelihood get_metrics get_mode get_plot get_probability get_r_squared get_readiness get_sensitivity
    get_summary list_fits list_templates predict query_fit watch_fit
"""


def test_operation_ids_are_those_that_were_published():
    assert set(PUBLISHED.split()) <= OPERATIONS.keys()
    assert len(OPERATIONS) == sum(map(len, DOCUMENT["paths"].values()))


def test_every_json_answer_has_a_named_schema_and_every_error_is_a_problem():
    problem = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for name, (_, _, operation) in OPERATIONS.items():
        for status, response in operation["responses"].items():
            if int(status) >= 400:
                assert response["content"] == problem, (name, status)
            elif "application/json" in response.get("content", {}):
                assert "$ref" in response["content"]["application/json"]["schema"], (name, status)
    # Two records of one name would be told apart by their modules, and renamed whenever one moved.
    assert all(name.isalnum() for name in DOCUMENT["components"]["schemas"])


def test_every_kind_of_model_and_every_body_has_an_example():
    assert {body["model"]["kind"] for (name, _), body in EXAMPLES.items() if name == "create_fit"} == set(KINDS)
    with_bodies = {name for name, (_, _, operation) in OPERATIONS.items() if "requestBody" in operation}
    assert with_bodies - {name for name, _ in EXAMPLES} == {"compare_fits"}  # It holds only the caller's own ids.


@pytest.mark.parametrize(("name", "example"), EXAMPLES)
def test_an_example_runs(api, name, example):
    method, path, _ = OPERATIONS[name]
    if "{fit_id}" in path:
        path = path.format(fit_id=api.fit(EXAMPLES["create_fit", example])["id"])
    body = EXAMPLES[name, example]
    response = api.request(
        method, path, params={"wait": 60}, content=body if isinstance(body, str) else json.dumps(body)
    )
    assert response.status_code == 200, response.text
    answer = response.json()
    assert not any(result.get("error") for result in [answer, *answer.get("results", [])]), answer
    if name == "create_fit":
        assert answer["diagnostics"]["reliable"], answer["diagnostics"]


def test_a_generated_client_runs_a_fit(shared, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_text(json.dumps(DOCUMENT))
    pictures = dict.fromkeys(["image/svg+xml", "image/png"], "application/octet-stream")  # It knows no others.
    (tmp_path / "config.json").write_text(json.dumps({"content_type_overrides": pictures, "post_hooks": []}))
    options = "--path openapi.json --config config.json --meta none --output-path generated --fail-on-warning"
    command = [sys.executable, "-m", "openapi_python_client", "generate", *options.split()]
    made = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    monkeypatch.syspath_prepend(tmp_path)
    generated, models, types = map(importlib.import_module, ["generated", "generated.models", "generated.types"])

    def call(name, *path, **arguments):
        return importlib.import_module(f"generated.api.{name}").sync(*path, client=client, wait=60, **arguments)

    def request(code, **fields):
        return models.FitRequest(model=models.Program(kind="program", code=code), **fields)

    with generated.Client(shared.url, httpx_args={"trust_env": False}) as client:
        table = call("datasets.create_dataset", body=types.File(io.BytesIO(b"r,n\n20,40\n35,51\n")))
        fit = call("fits.create_fit", body=request("r ~ binomial(n, p); p ~ beta(1, 1)", dataset=table.id))
        assert isinstance(fit, models.Fit)
        assert fit.summary[0].mean == pytest.approx(stats.beta(56, 37).mean())
        above = call("analyses.get_probability", fit.id, var="p", lower=0.5)
        assert above.probability == pytest.approx(stats.beta(56, 37).sf(0.5))
        assert b"<svg" in call("analyses.get_plot", fit.id, "posterior").payload.read()

        refused = call("fits.create_fit", body=request("p ~ beta(1, 1)\nq ~ bta(1, 1)"))
        assert (refused.code, refused.errors[0].line) == (models.Code.INVALID_INPUT, 2)
