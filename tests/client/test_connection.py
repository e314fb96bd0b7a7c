"""Retries, waiting and the key, against a server on loopback that follows a script."""

import json
import socket
import threading
import traceback
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple

import pytest

from bayesd.client import Client, ServiceError, StillRunning, Unreachable, connection
from bayesd.errors import InputError
from bayesd.schemas.problems import Code, problem

KEY = "a-key-that-must-stay-secret"
DROP, CUT = "closes the connection", "sends half of the body"
PENDING = {"status": "running", "progress": {"phase": "sampling", "fraction": 0.5}}
PROBABILITY = 200, {"probability": 0.25, "mcse": 0, "exact": True}, {}


def refusal(code, detail="Not now.", **headers):
    return code.status, problem(code, detail).model_dump(mode="json"), headers


class Seen(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Scripted(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self.path, dict(self.headers), body))
        step = self.server.script.pop(0) if len(self.server.script) > 1 else self.server.script[0]
        if step == DROP:
            return
        status, content, headers = (200, b"half", {"Content-Length": 8}) if step == CUT else step
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """Gives each answer in turn, and then the last one for ever."""
    servers = []

    def start(*script):
        servers.append(made := HTTPServer(("127.0.0.1", 0), Scripted))
        made.script, made.seen, made.url = list(script), [], f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        return made

    yield start
    for made in servers:
        made.shutdown()
        made.server_close()


class Clock:
    """Time passes only in pauses."""

    def __init__(self):
        self.pauses = []
        self.sleep = self.pauses.append

    def monotonic(self):
        return 1e9 + sum(self.pauses)

    time = monotonic


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(connection, "time", made := Clock())
    return made


def test_a_busy_or_lost_service_is_asked_again_when_it_says(server, clock):
    busy = (
        refusal(Code.QUEUE_FULL, Retry_After=7),
        refusal(Code.UNAVAILABLE, Retry_After=formatdate(1e9 + 18, usegmt=True)),
    )
    service = server(*busy, DROP, CUT, (502, b"<html>", {}), (200, {"summary": []}, {}))
    assert Client(service.url).query("f", {"a": "1"}).summary == []
    assert clock.pauses[:2] == [7, 11]
    assert len(service.seen) == 6
    assert len({(seen.body, seen.headers["X-Request-ID"]) for seen in service.seen}) == 1


def test_patience_runs_out_with_the_last_problem(server, clock):
    with pytest.raises(ServiceError) as raised:
        Client(server(refusal(Code.QUEUE_FULL, Retry_After=1)).url, patience=20).loo("f")
    assert raised.value.problem.code == Code.QUEUE_FULL
    assert 15 <= sum(clock.pauses) <= 20


@pytest.mark.parametrize("code", [Code.INTERNAL, Code.CONFLICT, Code.INVALID_INPUT, Code.UNAUTHORIZED, Code.NOT_FOUND])
def test_other_problems_are_not_retried(server, code):
    service = server(refusal(code))
    with pytest.raises(ServiceError) as raised:
        Client(service.url).delete_fit("f")
    assert (raised.value.problem.code, len(service.seen)) == (code, 1)
    assert raised.value.request_id == service.seen[0].headers["X-Request-ID"]
    assert isinstance(raised.value, InputError) == (code == Code.INVALID_INPUT)


def test_a_deletion_whose_answer_was_lost_has_succeeded(server):
    service = server(DROP, refusal(Code.NOT_FOUND))
    Client(service.url).delete_fit("f")
    assert len(service.seen) == 2


def test_an_address_that_never_answered_is_soon_given_up(clock):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(Unreachable, match="Cannot reach"):
            client.templates()
        assert not client.is_alive()
    assert 0 < sum(clock.pauses) <= 2


def test_waiting_reports_progress_and_never_spins(server, clock):
    heard, later = [], (202, PENDING, {"Retry-After": 1})
    service = server(later, later, PROBABILITY)
    assert Client(service.url, monitor=heard.append).probability("f", "p", upper=0).probability == 0.25
    assert heard == [("sampling", 0.5)] * 2
    assert service.seen[0].path == "/v1/fits/f/probability?var=p&upper=0&wait=0.25"
    assert clock.pauses == [0.25, 0.25]


def test_a_timeout_ends_the_wait(server, clock):
    with pytest.raises(StillRunning):
        Client(server((202, PENDING, {"Retry-After": 1})).url, timeout=3).loo("f")
    assert clock.pauses == [1, 1, 1]


def test_a_file_is_sent_once_however_long_it_takes_to_read(server):
    table = {"id": "d", "rows": 1, "columns": [], "notes": []}
    service = server((202, PENDING | {"id": "d"}, {}), (202, PENDING | {"id": "d"}, {}), (200, table, {}))
    assert Client(service.url).upload(b"y\n1\n").id == "d"
    assert [seen.body for seen in service.seen] == [b"y\n1\n", b"", b""]


def test_a_download_that_is_cut_short_never_replaces_the_file(server, tmp_path):
    (path := tmp_path / "draws.csv").write_text("old")
    with pytest.raises(Unreachable):
        Client(server(CUT).url, patience=1).save_draws("f", path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    Client(server(CUT, (200, b"whole", {})).url).save_draws("f", path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"]


def test_events_resume_after_the_last_one_heard(server):
    event = b"event: progress\ndata: %s\nid: 5-0\n\n" % json.dumps(PENDING).encode()
    service = server((200, b": ping\n\n" + event + b"event: fit\ndata: {", {}), refusal(Code.NOT_FOUND))
    events = Client(service.url).events("f")
    assert next(events).progress.fraction == 0.5
    with pytest.raises(ServiceError):
        next(events)
    assert service.seen[1].headers["Last-Event-ID"] == "5-0"


def test_the_key_goes_to_no_other_host(server, monkeypatch):
    other = server(PROBABILITY)
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, other.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    service = server((307, b"", {"Location": other.url}))
    with pytest.raises(Unreachable, match="Redirects"):
        Client(f"{service.url}/under/", KEY + "\n").loo("a/b?c")
    assert service.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    assert service.seen[0].path.startswith("/under/v1/fits/a%2Fb%3Fc/loo?")
    assert not other.seen


def test_the_key_is_in_no_message(server):
    echoes = [(200, {"seen": KEY}, {}), (500, KEY.encode(), {}), refusal(Code.UNAUTHORIZED, f"{KEY} is wrong.")]
    attempts = [(server(echo).url, KEY) for echo in echoes]
    url = attempts[0][0]
    attempts += [
        (url, f"{KEY}\nx"),
        (url, f"{KEY}é"),
        (url.replace("//", f"//me:{KEY}@"), None),
        (f"{url}?k={KEY}", None),
    ]
    for address, key in attempts:
        with pytest.raises((InputError, ServiceError, Unreachable)) as raised:
            Client(address, key).loo("f")
        assert KEY not in "".join(traceback.format_exception(raised.value)) + repr(raised.value)
