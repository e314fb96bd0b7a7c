"""Every example in README.md and docs/ runs, and gives what its page says. reader.py has the rules."""

import socket

import pytest

from tests.docs.pages import PAGES, blocks
from tests.docs.reader import Reader


@pytest.fixture
def follow(service, tmp_path, monkeypatch):
    connect = socket.socket.connect

    def connect_to_service(self, address):
        """A client's default address may be that of the developer's own service."""
        assert service.url == "http://{}:{}".format(*address[:2]), f"An example tried to reach {address}."
        connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", connect_to_service)

    def fit_ids():
        return {fit["id"] for fit in service.api.get("/v1/fits", params={"limit": 200}).json()["fits"]}

    def follow(page):
        reader, earlier = Reader(service, tmp_path), fit_ids()
        for block in blocks(page):
            try:
                reader.follow(block)
            except Exception as error:
                error.add_note(f"The example is at {page.name}:{block.line}")
                raise
        for fit in map(service.api.outcome, fit_ids() - earlier):
            # Invalid input has shown as an HTTP error already. Any other failure is answered with 200.
            assert fit["status"] != "failed" or fit["error"]["code"] == "invalid_input", fit["error"]["detail"]

    return follow


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples(page, follow):
    follow(page)


def page_of(folder, *examples):
    page = folder / "page.md"
    page.write_text("".join(f"```{example}\n```\n\n" for example in examples), encoding="utf-8")
    return page


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (["python\nprint(2.87)  # 2.85"], "comments quote"),
        (["python\nprint(missing)"], "not defined"),
        (["python\n# From bayesd/errors.py\nx = 1"], "reads otherwise"),
        (["sh\necho 0.53", "text\n0.51"], "page quotes"),
        (["sh\necho '{\"a\": 2}'", 'json\n{"a": 1}'], "page quotes"),
        (["sh\nfalse | cat\necho"], "Exit status 1"),
        (["sh\nmake serve\nfalse"], "Exit status 1"),
        (["sh\necho $(curl localhost:8000/v1/nothing)"], "404"),
        (["sh\ncurl localhost:8000/healthz  # Answers 422"], "Exit status 0"),
        (["sh\necho https://example.invalid"], "no address but"),
        (["bayes\ny ~ normal(0, 1"], "line|closed|end"),
        (["\ny ~ normal(mu, 1)", 'json\n{"y": 1}'], "mu"),
        (['json\n{"model": {"kind": "template", "name": "none"}}'], "no template"),
        (["bash\ntrue"], "Nothing checks"),
    ],
)
def test_a_wrong_example_is_caught(examples, message, follow, tmp_path):
    with pytest.raises(Exception, match=message):
        follow(page_of(tmp_path, *examples))


def test_examples_build_on_earlier_ones(follow, tmp_path):
    examples = ["python\nx = 0.516", "sh\ny=2", "python\nopen('x', 'w', 1).write(f'{x}\\n')", "sh\necho $y and; cat x"]
    follow(page_of(tmp_path, *examples, "text\n2 … 0.52"))
