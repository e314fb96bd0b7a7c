import pytest

from tests.service.harness import Serve


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("docs"), lease_seconds=30) as service:
        yield service
