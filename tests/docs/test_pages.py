"""The generated reference is fresh, and links lead somewhere."""

import re

import pytest

from bayesd.distributions import NAMES
from bayesd.language.parser import parse
from docs import generate
from tests.docs.pages import PAGES, ROOT, links


def test_the_reference_of_distributions_is_fresh():
    page = generate.PAGE.read_text(encoding="utf-8")
    assert page == generate.regenerated(page), "docs/distributions.md is stale: run make docs."
    assert set(re.findall(r"^\| `(\w+)`", page, re.MULTILINE)) <= NAMES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings], link


def test_the_phrases_for_people_from_stan_are_in_the_language():
    table = (
        (ROOT / "docs/coming-from.md").read_text(encoding="utf-8").partition("## Phrases\n\n")[2].partition("\n\n")[0]
    )
    phrases = [phrase for row in table.splitlines() for phrase in re.findall("`(.*?)`", row.split(" | ")[-1])]
    assert phrases
    for phrase in phrases:
        parse(phrase)
        assert set(re.findall(r"~ (\w+)", phrase)) <= NAMES
