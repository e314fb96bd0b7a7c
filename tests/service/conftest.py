import contextlib

import pytest

from tests.service.harness import Serve


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One service with one long slot, for tests that break nothing."""
    with Serve(tmp_path_factory.mktemp("shared"), job_memory="2GiB") as service:
        yield service


@pytest.fixture
def api(shared):
    yield shared.api
    cancel_all(shared.api)


def cancel_all(api):
    for fit in api.get("/v1/fits", params={"limit": 200}).json()["fits"]:
        if fit["status"] in ("queued", "running"):
            api.cancel(fit["id"])


@pytest.fixture
def running():
    """Enters a command, and stops it when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def serve(running, tmp_path):
    return lambda **settings: running(Serve(tmp_path, **settings))
