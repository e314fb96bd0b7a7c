"""What the service relies on in Celery, Kombu and Redis, beyond what their manuals promise."""

import os
import tempfile

import pytest
import redis

from tests.service.harness import eventually
from tests.service.models import coin
from worker import redis_server
from worker.broker import Broker, job_of, queue_for
from worker.record import Claim
from worker.scripts import INCOMING
from worker.store import Store


def test_a_message_is_one_entry_of_a_list_and_names_its_job(shared):
    Broker(shared.redis_url).send("some job", "nobody")
    name = queue_for("nobody").name
    assert shared.redis.keys("*nobody*") == [name.encode()]
    assert job_of(shared.redis.rpop(name)) == "some job"


def test_a_message_in_hand_when_redis_is_lost_is_not_dumped_to_a_file(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    broker = Broker(shared.redis_url)
    broker.send("some job", "nobody")

    def away(*_, **__):
        raise redis.ConnectionError

    with broker.celery.connection_for_read() as connection:
        channel = connection.default_channel
        assert channel.basic_get(queue_for("nobody").name)
        monkeypatch.setattr(channel, "_restore", away)
    assert list(tmp_path.iterdir()) == []


def test_a_redis_that_forgot_the_script_is_given_it_again(api, shared):
    store, nobody = Store(shared.redis_url, patient=False), Claim("none", "token", "node", 0)
    shared.redis.script_flush()
    assert store.call_with(b"x", "add_chunk", run=nobody) == b"stale"
    shared.redis.script_flush()
    api.fit(coin())


def test_a_call_that_fails_leaves_its_payload_to_nobody(shared):
    with pytest.raises(redis.ResponseError):
        Store(shared.redis_url, patient=True).call_with(b"private", "no_such_command")
    assert not shared.redis.exists(INCOMING)


def test_the_file_that_redis_appends_to_is_synced(api, shared, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    folder, fit_id = shared.folder / "data/redis", api.fit(coin())["id"].encode()

    def files_with_the_fit():
        return {path.stat().st_ino for path in folder.rglob("*.aof") if fit_id in path.read_bytes()}

    with redis_server.synced(folder):
        eventually(lambda: synced & files_with_the_fit())


def test_a_new_fit_takes_few_calls_to_redis(api, shared):
    api.fit(coin(method="auto"))
    with redis.Redis.from_url(shared.redis_url).monitor() as monitor:
        fit_id = api.fit(coin(method="auto"))["id"]
        shared.redis.echo("end")
        calls = []
        while (call := monitor.next_command())["command"] != "ECHO end":
            if call["client_type"] != "lua" and fit_id in call["command"] and " pulse " not in call["command"]:
                calls.append(call["command"].split()[0])
    # Three reads of the record; submit, the message, claim, the input, the draws and finish.
    assert len(calls) <= 9, calls
