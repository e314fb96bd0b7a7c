"""Celery, which only delivers job ids. A message may be lost or repeated: the job record decides what runs."""

from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import orjson
import structlog
from celery import Celery
from kombu.entity import Queue
from kombu.exceptions import KombuError
from kombu.transport.virtual import QoS
from redis import RedisError

from worker.record import key

TASK = "bayesd.run"

# The sweeper replaces a lost message. Kombu would put it back itself and, with Redis away, pickle it to a stray file.
QoS.restore_at_shutdown = False

log = structlog.get_logger()


def queue_for(node: str = "") -> Queue:
    """The queue of new jobs, which every node serves, or that of the long jobs which one node has a slot for."""
    name = key("queue", node or "short")
    return Queue(name, routing_key=name, no_declare=True)  # Declaring would leave keys behind for each node.


def job_of(message: bytes) -> str:
    return str(orjson.loads(message)["headers"]["job"])


def broker_url(redis_url: str) -> str:
    """Spell a redis-py address in Kombu's way."""
    url = urlsplit(redis_url)
    query = dict(parse_qsl(url.query))
    database = query.pop("db", None)
    if url.scheme == "unix":
        return f"redis+socket://{url.netloc}{url.path}?virtual_host={database or 0}"
    if url.scheme == "rediss":
        query.setdefault("ssl_cert_reqs", "required")  # Kombu's default is not to check the certificate.
    return url._replace(path=f"/{database}" if database else url.path, query=urlencode(query)).geturl()


class Broker:
    def __init__(self, redis_url: str, **settings: Any) -> None:
        url = broker_url(redis_url)
        self.celery = Celery("bayesd", fixups=[])
        self.celery.conf.update(
            broker_read_url=url,  # Unlike `broker_url`, these two are not overridden by CELERY_BROKER_URL.
            broker_write_url=url,
            # With ack emulation, a full or restarted Redis crashes the worker.
            broker_transport_options={"ack_emulation": False, "socket_timeout": 5, "socket_connect_timeout": 5},
            task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
            task_serializer="json",
            accept_content=["json"],
            task_ignore_result=True,
            **settings,
        )

    def send(self, job: str, node: str = "") -> None:
        """A failure is only logged, because the sweeper sends again what no worker has claimed."""
        try:
            self.celery.send_task(TASK, [job], queue=queue_for(node), headers={"job": job}, ignore_result=True)
        except (KombuError, RedisError, OSError) as error:
            log.warning("message not sent", job_id=job, reason=str(error))
