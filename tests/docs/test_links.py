"""Each link between the pages leads to a file, and to a heading if it names one."""

import re
from itertools import pairwise

import pytest

from tests.docs.pages import PAGES, ROOT, read, tokens


def links(page):
    return [
        child.attrs["href" if child.type == "link_open" else "src"]
        for token in tokens(read(page))
        for child in token.children or []
        if child.type in ("link_open", "image")
    ]


def anchors(page):
    """As GitHub makes them."""
    return {
        re.sub(r"[^\w -]", "", heading.content.lower()).replace(" ", "-")
        for opening, heading in pairwise(tokens(read(page)))
        if opening.type == "heading_open"
    }


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = (ROOT / page).parent / file if file else ROOT / page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_the_links(page):
    local = {link for link in links(page) if "://" not in link}
    assert [link for link in sorted(local) if not leads_somewhere(page, link)] == []


def test_the_readme_links_to_every_page_of_the_manual():
    manual = {page for page in PAGES if page.startswith("docs/")}
    assert manual and manual - set(links("README.md")) == set()
