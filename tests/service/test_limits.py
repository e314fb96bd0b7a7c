"""Each stated limit gives a refusal that names it, on a service whose jobs have little memory and time."""

import gzip
import json

import pytest

from bayesd import limits
from tests.service.harness import Serve
from tests.service.models import coin, request

BODY, DECOMPRESSED = 6_000_000, 8_000_000
PRIOR = "x ~ normal(0, 1)"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    caps = {"max_body": BODY, "max_decompressed": DECOMPRESSED, "job_memory": "700MiB", "grace_seconds": 5}
    with Serve(tmp_path_factory.mktemp("limits"), **caps) as service:
        yield service


def nested(depth):
    return [nested(depth - 1)] if depth else 1.0


@pytest.mark.parametrize(
    ("code", "data", "settings", "limit"),
    [
        (PRIOR + " " * limits.PROGRAM_CHARACTERS, {}, {}, limits.PROGRAM_CHARACTERS),
        (PRIOR + " " * 5_000_000, {}, {}, 4 * 2**20),
        (f"x ~ normal({'exp(' * 5000}0{')' * 5000}, 1)", {}, {}, limits.NESTING),
        (f"{PRIOR}; y ~ normal(x, 1)", {"y": nested(limits.AXES + 1)}, {}, limits.AXES),
        ("x[1:1000000, 1:1000000] ~ normal(0, 1)", {}, {}, limits.ELEMENTS),
        ("for i in 1:1000000000000 { x[i] ~ normal(0, 1) }", {}, {}, limits.ELEMENTS),
        ("x[1:2000000] ~ normal(0, 1); y ~ student_t(3, sum(x), 1)", {"y": 1}, {"draws": 10}, limits.PARAMETERS),
        (
            "x = a * (d @ transpose(d)); a ~ normal(0, 1); y ~ normal(sum(x @ x), 1)",
            {"y": 1, "d": [[row % 7 + 0.5] for row in range(3000)]},
            {},
            limits.OPERATIONS,
        ),
        (
            "x[1:1000] ~ normal(0, 1); y ~ student_t(3, sum(x), 1)",
            {"y": 1},
            {"draws": limits.DRAWS},
            limits.DRAW_VALUES,
        ),
        (PRIOR, {}, {"draws": limits.DRAWS + 1}, limits.DRAWS),
        (PRIOR, {}, {"chains": limits.CHAINS + 1}, limits.CHAINS),
        (PRIOR, {}, {"max_seconds": limits.SECONDS + 1}, limits.SECONDS),
    ],
    ids=lambda value: str(value) if isinstance(value, int) else "",
)
def test_a_model_past_a_limit_is_refused_by_name(service, code, data, settings, limit):
    response = service.api.post_fit(request(code, data, **{"max_seconds": 5, **settings}))
    assert response.status_code == 422, response.text
    assert str(limit) in response.json()["detail"].replace(",", ""), response.text


def test_a_body_past_the_limit_is_refused_whether_or_not_its_length_is_declared(service):
    body = json.dumps(coin()).encode()
    assert service.api.post("/v1/fits", content=body.ljust(BODY)).status_code == 200
    for content in (body.ljust(BODY + 1), iter([body.ljust(BODY), b" "])):
        response = service.api.post("/v1/fits", content=content)
        assert response.status_code == 413
        assert "BAYESD_MAX_BODY" in response.json()["detail"]


def test_a_body_that_inflates_past_the_limit_is_refused_without_being_held(service):
    def post(content, encoding="gzip"):
        return service.api.post("/v1/fits", content=content, headers={"Content-Encoding": encoding})

    fitting = gzip.compress(json.dumps(coin()).encode().ljust(DECOMPRESSED))
    assert post(fitting).status_code == 200
    process = service.child("api")
    before = process.memory_info().rss
    response = post(fitting * 500)
    assert response.status_code == 413
    assert "BAYESD_MAX_DECOMPRESSED" in response.json()["detail"]
    assert process.memory_info().rss - before < 50_000_000
    assert [post(fitting[:-20]).status_code, post(b"{}").status_code, post(b"{}", "br").status_code] == [400, 400, 415]
