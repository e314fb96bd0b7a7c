"""The web page in Chromium, against a service without keys."""

import csv
import json

import pytest
from playwright.sync_api import expect
from scipy import stats

from tests.web.tab import run_in_shell

COIN = "r ~ binomial(n, p)\np ~ beta(1, 1)", '{"r": 55, "n": 91}'
MEAN = "y ~ normal(mu, 1)\nmu ~ flat()"
MARKUP = "<img src=x onerror=alert(1)>"


def test_from_the_empty_page_to_a_posterior_plot(tab):
    tab.write(*COIN)
    assert tab.fit().startswith("Reliable")
    row, exact = tab.row("Summary", "p"), stats.beta(56, 37)
    shown = [row[name] for name in ("Mean", "SD", "2.5%", "97.5%")]
    assert shown == [f"{value:.4f}" for value in (exact.mean(), exact.std(), *exact.interval(0.95))]
    expect(tab.result.get_by_role("list", name="Notes")).to_contain_text("beta(56, 37)")
    tab.plot("Posterior plot")
    tab.press("Forest")
    tab.plot("Forest plot")
    assert tab.download("Save as PNG").path().read_bytes().startswith(b"\x89PNG")


def test_from_a_wrong_model_to_its_marked_line(tab):
    tab.write("mu ~ normal(0, 1)\n\n𝜎 = 1; y ~ nromal(mu, 𝜎)", '{"y": [1, 2]}')  # 𝜎 is two units of a JS string.
    assert "not fitted" in tab.fit()
    program = tab.field("Program")
    expect(tab.page.locator(".line.wrong")).to_have_text("𝜎 = 1; y ~ nromal(mu, 𝜎)")
    expect(tab.page.locator("mark")).to_have_text("nromal")
    expect(program).to_be_focused()
    assert "Line 3, column 12" in tab.page.locator("#program-code-fault").inner_text()
    for _ in "nro":
        tab.page.keyboard.press("Delete")
    tab.page.keyboard.type("nor")
    expect(tab.page.locator(".line.wrong")).to_have_count(0)
    assert tab.fit().startswith("Reliable")


def test_faults_are_marked_in_the_field_that_holds_them(tab):
    invalid, mark = tab.page.locator("[aria-invalid]"), tab.page.locator("mark")
    tab.write(COIN[0], '{"r": 55,\n "n" 91}')
    assert "not valid JSON" in tab.fit()
    expect(invalid).to_have_id("data")
    expect(mark).to_have_text("91")
    tab.field("Values").fill('{"r": 55,\n "n": [1, NA, 3]}')
    tab.fit()
    expect(mark).to_have_text("NA")

    tab.choose("A smooth curve")
    tab.field("Formula").fill("y ~ x + wieght")
    tab.fit()
    expect(invalid).to_have_id("formula-formula")
    expect(mark).to_have_text("wieght")

    tab.field("Formula").fill("y ~ x")
    tab.unfold("More options")
    tab.field("formulas").fill("\nsigma ~ x z")
    tab.fit()
    expect(tab.page.locator("#formula-formulas-fault")).to_contain_text("Line 2, column 11")

    tab.field("formulas").fill("")
    tab.unfold("Settings")
    tab.field("chains").fill("0")
    tab.unfold("Settings")
    tab.fit()
    expect(tab.field("chains")).to_be_focused()


def test_an_ambiguous_file_offers_the_options_that_settle_it(tab):
    tab.field("Program").fill(MEAN)
    tab.drop("weights.csv", "site;y\na;1,234\nb;3,456\n")
    expect(tab.page.locator("#file-report")).to_contain_text("The file was not read")
    assert "has not been read" in tab.fit()
    tab.press("Set decimal=,")
    assert tab.row("Columns", "y") == {"Column": "y", "Type": "number", "Missing": "0"}
    tab.fit()
    assert float(tab.row("Summary", "mu")["Mean"]) == pytest.approx(2.345, abs=0.1)


def test_an_examples_values_never_stand_in_for_a_files(tab):
    tab.choose("Partial pooling")
    with tab.page.expect_file_chooser() as chooser:
        tab.press("choose a file")
    chooser.value.set_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": b"y,site\n1,a\n2,b\n"})
    tab.row("Columns", "site")
    expect(tab.field("Values")).to_have_value("")
    tab.field("Values").fill('{"y": [5, 6]}')
    expect(tab.page.locator("#overrides")).to_have_text("These values replace the file's y.")


def test_work_survives_a_reload_and_a_declined_example(tab):
    tab.write(*COIN)
    tab.fit()
    tab.agrees = False
    tab.choose("Partial pooling")
    tab.page.reload()
    expect(tab.field("Program")).to_have_value(COIN[0])
    assert tab.verdict().startswith("Reliable")


def test_every_example_is_a_valid_request(tab, service):
    titles = tab.field("Example").locator("optgroup option").all_inner_texts()
    templates = service.api.get("/v1/templates").json()["templates"]
    assert set(titles) > {template["title"] for template in templates}
    kinds = set()
    for title in titles:
        tab.choose(title)
        tab.press("Check")
        assert tab.verdict().startswith("The model can be fitted"), title
        kinds.add(tab.field("Kind of model").input_value())
    assert len(kinds) == tab.field("Kind of model").locator("option").count()


def test_an_unreliable_fit_says_why(tab):
    tab.choose("Regression with outliers")
    tab.unfold("Settings")
    tab.field("draws").fill("10")
    assert tab.fit().startswith("Not reliable")
    expect(tab.result.locator(".banner li").first).to_be_visible()


def test_chosen_variables_are_summarised_plotted_and_downloaded(tab):
    tab.write("y ~ normal(m, 1); m[1:2] ~ normal(0, 1); B = outer(m, m)", '{"y": [1, 2]}')
    tab.fit()
    tab.field("Variables").fill("B[1,2], m[1]")
    tab.press("Show")
    tab.row("Summary", "B[1,2]")
    tab.plot("Posterior plot of B[1,2], m[1]")
    with tab.download("CSV").path().open() as file:
        assert next(csv.reader(file)) == ["chain", "draw", "B[1,2]", "m[1]"]
    assert tab.download("Parquet").path().read_bytes().startswith(b"PAR1")
    assert tab.download("NetCDF").suggested_filename.endswith("-draws.nc")


def test_a_narrow_interval_keeps_its_digits(tab):
    tab.write(
        "y ~ normal(far, 0.001); far ~ normal(1000000, 1); z ~ normal(tiny, 1e-9); tiny ~ normal(0, 1)",
        '{"y": 1000000.5, "z": 5e-8}',
    )
    tab.fit()
    assert float(tab.row("Summary", "far")["97.5%"]) == pytest.approx(1000000.50196, abs=1e-5, rel=0)
    assert float(tab.row("Summary", "tiny")["97.5%"]) == pytest.approx(5.196e-8, rel=1e-3)


def test_users_text_is_never_markup(tab):
    tab.field("Program").fill(f'first = m["{MARKUP}"]; y ~ normal(m[g], 1); m[levels(g)] ~ normal(0, 1)')
    tab.drop(f"{MARKUP}.csv", f"y,g,{MARKUP}\n1,{MARKUP},1\n2,b,2\n")
    tab.row("Columns", MARKUP)
    tab.fit()
    tab.row("Summary", f"m[{MARKUP}]")
    tab.plot("Posterior plot")
    expect(tab.fits.first).to_contain_text(MARKUP)
    tab.field("Program").fill(f"y ~ normal(`{MARKUP}!`, 1)")
    assert MARKUP in tab.fit()
    expect(tab.page.locator("img[src=x]")).to_have_count(0)


def test_the_curl_runs_and_names_the_same_fit(tab, tmp_path):
    label = 'it\'s "$(touch made)" `touch made` \\ é'
    values = json.dumps({"y": [1, 2], "g": [label, "b"], "unused": "x" * 200_000})  # Too long for one argument.
    tab.write('# Bayes\' "rule"\nJSON = m["b"]\ny ~ normal(m[g], 1); m[levels(g)] ~ normal(0, 1)', values)
    tab.unfold("Settings")
    tab.field("seed").fill(str(2**62 + 1))
    tab.fit()
    command = tab.copy_curl()
    fit = json.loads(run_in_shell(command, tmp_path).stdout)
    assert (fit["id"], fit["cached"]) == (tab.fit_id(), True)
    assert f"m[{label}]" in [row["name"] for row in fit["summary"]]
    assert str(2**62 + 1) in command
    assert not list(tmp_path.iterdir())


def test_a_fit_by_keyboard_alone(tab):
    def tab_to(control):
        for _ in range(40):
            tab.page.keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        pytest.fail(f"The Tab key does not reach {control}")

    for label, text in zip(("Program", "Values"), COIN, strict=True):
        tab_to(tab.field(label))
        tab.page.keyboard.type(text)
    tab.page.keyboard.press("Control+Enter")
    assert tab.verdict().startswith("Reliable")
    tab_to(tab.result.get_by_role("button", name="Forest"))
    tab.page.keyboard.press("Enter")
    tab.plot("Forest plot")


def test_a_narrow_screen_needs_no_sideways_scrolling(visit, service):
    tab = visit(service.url, width=320)
    tab.choose("Partial pooling")
    tab.unfold("Settings")
    tab.fit()
    expect(tab.result.locator("> .banner")).to_be_in_viewport()
    tab.plot("Posterior plot")
    assert not tab.overflows()
    tab.field("Program").fill(f"y ~ normal({'long_' * 30}, 1)")
    tab.fit()
    expect(tab.page.locator("mark")).to_be_in_viewport()
    assert not tab.overflows()


def test_the_pages_carry_a_strict_policy(service):
    for path in ("/", "/docs"):
        policy = service.api.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert not any(loophole in policy for loophole in ("unsafe", "*", "http"))
