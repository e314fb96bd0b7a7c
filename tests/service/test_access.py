"""Keys, hosts and origins."""

import subprocess

import pytest

from tests.service.harness import BAYESD, Api, Serve, environment
from tests.service.models import coin, lasting

ALICE, BOB, SCRAPER = "alice-0123456789abcdef", "bob-0123456789abcdef", "scraper-0123456789abcdef"
DASHBOARD = "https://dashboard.example"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"api_keys": f"{ALICE}, {BOB}", "metrics_key": SCRAPER, "max_queue": 2, "log_level": "debug"}
    sites = {"cors_origins": DASHBOARD, "allowed_hosts": "Bayes.example"}
    with Serve(tmp_path_factory.mktemp("access"), **settings, **sites) as service:
        service.alice = Api(service.url, headers={"Authorization": f"Bearer {ALICE}"})
        service.bob = Api(service.url, headers={"X-API-Key": BOB})
        yield service


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["serve", "--host", "0.0.0.0"], {}, "BAYESD_API_KEYS"),
        (["api"], {"host": "::"}, "BAYESD_API_KEYS"),
        (["serve"], {"api_keys": "hunter2"}, "at least 16 characters"),
        (["serve"], {"cors_origins": "*"}, "BAYESD_CORS_ORIGINS"),
        (["worker"], {}, "BAYESD_REDIS_URL"),
        (["api"], {"redis_url": "hunter2"}, "must start with redis://"),
    ],
)
def test_unsafe_or_incomplete_settings_refuse_to_start(tmp_path, arguments, settings, words):
    variables = environment(port=0, data_dir=tmp_path, **settings)
    result = subprocess.run([BAYESD, *arguments], env=variables, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert words in result.stderr
    assert "hunter2" not in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": DASHBOARD}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_keys_only_loopback_names_and_the_same_origin_are_served(api, headers, status):
    response = api.post("/v1/models/check", json=coin(seed=1), headers=headers)
    assert response.status_code == status
    assert "Access-Control-Allow-Origin" not in response.headers


def test_configured_hosts_and_origins_are_served(service):
    assert service.alice.get("/v1/fits", headers={"Host": "bayes.example"}).status_code == 200
    assert service.alice.get("/v1/fits", headers={"Host": "other.example"}).status_code == 403
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    for origin, allowed in [(DASHBOARD, DASHBOARD), ("https://other.example", None)]:
        preflight = service.api.options("/v1/fits", headers={"Origin": origin, **asking})
        actual = service.alice.get("/v1/fits", headers={"Origin": origin})
        for response in (preflight, actual):
            assert response.headers.get("Access-Control-Allow-Origin") == allowed
            assert response.is_success == bool(allowed)


def test_every_documented_operation_but_the_health_checks_needs_a_key(service):
    for path, operations in service.api.get("/openapi.json").json()["paths"].items():
        for method in operations:
            for headers in ({}, {"Authorization": f"Bearer {ALICE[:-1]}"}, {"X-API-Key": b"\xff"}):
                status = service.api.request(method, path, headers=headers).status_code
                assert status == (200 if path in ("/healthz", "/readyz") else 401), path


def test_metrics_have_a_key_of_their_own(service):
    scraper = {"Authorization": f"Bearer {SCRAPER}"}
    assert service.api.get("/metrics", headers=scraper).status_code == 200
    assert service.api.get("/v1/fits", headers=scraper).status_code == 401
    assert service.alice.get("/metrics").status_code == 401


def test_one_key_cannot_see_touch_or_detect_the_fits_of_another(service):
    alice, bob, request = service.alice, service.bob, coin(seed=None)
    fit = alice.fit(request)
    reads = [("GET", f"/{name}") for name in ("summary", "draws", "marginal-likelihood", "events")]
    assert all(alice.get(f"/v1/fits/{fit['id']}{tail}").status_code == 200 for _, tail in reads)
    unfinished = [alice.start_fit(lasting()) for _ in range(2)]  # Her queue is now full.

    for method, tail in [("GET", ""), *reads, ("POST", "/cancel"), ("DELETE", "")]:
        absent = bob.request(method, f"/v1/fits/{'0' * 32}{tail}")
        for fit_id in (fit["id"], unfinished[0]):
            response = bob.request(method, f"/v1/fits/{fit_id}{tail}")
            assert (response.status_code, response.content) == (404, absent.content)
    assert bob.get("/v1/fits").json()["fits"] == []
    his = bob.fit(request)
    assert not his["cached"] and his["id"] != fit["id"]
    assert his["summary"] == fit["summary"]

    assert alice.peek(fit["id"]) == fit
    assert alice.peek(unfinished[0])["status"] in ("queued", "running")
    for fit_id in unfinished:
        alice.cancel(fit_id)


def test_keys_reach_neither_the_log_nor_redis_nor_the_workers(service):
    service.alice.fit(coin())
    service.alice.get(f"/v1/fits/{ALICE}?key={ALICE}")
    service.api.get("/v1/fits", headers={"Authorization": f"Basic {BOB}"})
    stored = b"".join(path.read_bytes() for path in service.folder.rglob("*") if path.is_file())
    assert b"run ended" in stored and b"bayesd:job:" in stored
    for key in (ALICE, BOB, SCRAPER):
        assert key.encode() not in stored
        assert key not in str(service.child("worker").environ())
