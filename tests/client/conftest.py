from tests.service.conftest import shared  # noqa: F401
