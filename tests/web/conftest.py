import contextlib
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.conftest import cancel_all
from tests.service.harness import PATIENCE, Api, Serve
from tests.web.tab import Tab

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
KEYS = [f"key-of-test-number-{number}" for number in range(20)]

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other modules' tests must not find.
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        stop = pytest.fail if os.environ.get("REQUIRE_CHROMIUM") else pytest.skip
        stop("The browser tests need `chromium` on PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("open")) as service:
        yield service


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("guarded"), api_keys=",".join(KEYS)) as service:
        service.unused_keys = iter(KEYS)
        yield service


@pytest.fixture
def owner(guarded):
    """A client whose `key` has no fits yet."""
    key = next(guarded.unused_keys)
    with Api(guarded.url, headers={"X-API-Key": key}) as api:
        api.key = key
        yield api
        cancel_all(api)


@pytest.fixture
def visit(browser):
    """Opens a tab. Every test fails if its tab left the service's origin, broke its policy or threw an error."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Tab(browser, *arguments, **options))


@pytest.fixture
def tab(visit, service):
    return visit(service.url)
