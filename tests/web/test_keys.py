"""The web page and `/docs` in Chromium, against a service with keys. Each test has a key, and so a list, of its own."""

import json

import pytest
from playwright.sync_api import expect
from scipy import stats

from tests.service.harness import eventually
from tests.service.models import coin, lasting, misspelt
from tests.web.tab import run_in_shell


@pytest.fixture
def tab(visit, guarded, owner):
    return visit(guarded.url).sign_in(owner.key)


def test_the_page_asks_for_a_key_and_never_shows_it(visit, guarded, owner, tmp_path):
    tab = visit(guarded.url)
    tab.page.get_by_label("Key", exact=True).fill("not-a-key-of-this-service-☃")
    tab.press("Use this key")
    expect(tab.page.get_by_role("dialog")).to_contain_text("does not know this key")
    tab.sign_in(owner.key)
    tab.field("Program").fill("y ~ normal(mu, 1); mu ~ normal(0, 1)")
    tab.drop("y.csv", "y\n1\n2\n")
    tab.fit()
    tab.plot("Posterior plot")
    assert "mu" in json.loads(tab.download("JSON").path().read_text())["draws"]
    command = tab.copy_curl()
    assert json.loads(run_in_shell(command, tmp_path, BAYESD_API_KEY=owner.key).stdout)["id"] == tab.fit_id()
    kept = json.dumps(tab.context.storage_state())
    assert not [text for text in (command, tab.page.content(), kept, *tab.urls) if owner.key in text]

    tab.press("API key")
    tab.press("Forget the key")
    assert "needs a key" in tab.page.get_by_role("alert", include_hidden=True).inner_text()
    assert tab.page.evaluate("sessionStorage.length") == 0


def test_progress_is_shown_until_the_fit_is_cancelled(tab, owner):
    request = lasting()
    tab.write(request["model"]["code"], json.dumps(request["data"]))
    tab.unfold("Settings")
    tab.field("draws").fill(str(request["settings"]["draws"]))
    tab.press("Fit")
    expect(tab.result).to_contain_text("Sampling")
    expect(tab.result.get_by_role("progressbar")).to_be_visible()
    tab.press("Cancel", tab.result)
    assert tab.verdict().startswith("Cancelled")
    assert owner.peek(tab.fit_id())["status"] == "cancelled"
    expect(tab.fits).to_contain_text("Cancelled")


def test_fits_made_elsewhere_are_listed_opened_cancelled_and_deleted(tab, owner):
    oldest, *_ = (owner.fit(coin(heads, method="exact"))["id"] for heads in range(11))
    assert owner.post_fit(misspelt()).status_code == 422  # This one is not listed.
    running = owner.start_fit(lasting())
    tab.press("Refresh")
    tab.press(f"Cancel {owner.peek(running)['title']}, {running[:8]}")
    expect(tab.fits.first).to_contain_text("Cancelled")
    assert owner.peek(running)["status"] == "cancelled"

    tab.press("Show older fits")
    expect(tab.fits).to_have_count(12)
    title = owner.peek(oldest)["title"]
    tab.press(title, tab.fits.last)
    assert float(tab.row("Summary", "p")["Mean"]) == pytest.approx(1 / 93, abs=1e-4)
    tab.press(f"Delete {title}, {oldest[:8]}")
    expect(tab.fits).to_have_count(11)
    expect(tab.result).not_to_contain_text(oldest)
    assert owner.peek(oldest)["code"] == "not_found"


def test_a_comparison_gives_the_bayes_factor(tab):
    names = []
    for shape in (1, 30):
        program = f"r ~ binomial(n, p); p ~ beta({shape}, {shape})"
        tab.write(program, '{"r": 70, "n": 91}')
        tab.fit()
        tab.field(f"Select {program}").check()
        names.append(f"{len(names) + 1}. {program} {tab.fit_id()[:8]}")
    tab.press("Compare selected")
    flat, fair = (stats.betabinom(91, shape, shape).logpmf(70) for shape in (1, 30))
    assert tab.row("Evidence", names[0])["Log marginal likelihood"] == f"{flat:.2f}"
    assert tab.row("Log Bayes factors", names[0])["against 2"] == f"{flat - fair:.2f}"


def test_a_fit_is_followed_through_a_restart_of_the_api(tab, guarded, owner):
    fit_id = owner.start_fit(lasting())
    tab.page.goto(f"{guarded.url}/?fit={fit_id}")
    expect(tab.result.get_by_role("progressbar")).to_be_visible()
    guarded.child("api").kill()
    expect(tab.result).to_contain_text("Waiting for the service")
    eventually(lambda: owner.cancel(fit_id).is_success)
    assert tab.verdict().startswith("Cancelled")


def test_the_reference_runs_a_request_with_a_key(visit, guarded, owner):
    fit = owner.fit(coin(method="exact"))
    tab = visit(guarded.url, "/docs")
    tab.press("Authorize")
    tab.page.locator("#auth-bearer-value").fill(owner.key)
    tab.page.get_by_role("button", name="Apply credentials").first.click()
    tab.page.get_by_role("button", name="Close").first.click()
    tab.page.locator("#operations-fits-list_fits .opblock-summary-control").click()
    tab.press("Try it out")
    tab.press("Execute")
    expect(tab.page.locator(".live-responses-table")).to_contain_text(fit["id"])


def test_only_the_pages_own_files_need_no_key(guarded):
    assert guarded.api.get("/static/js/main.js").headers["Cache-Control"] == "no-cache"
    for path in ("/static/%2e%2e/__init__.py", "/static/%2e%2e/v1/fits", "/static/js/", "/static/%00"):
        assert guarded.api.get(path).json()["code"] == "not_found", path
    assert guarded.api.get("/staticky").status_code == 401
