"""What must hold for every page of the console, as found by following links."""

import pytest

from app.domain.access.actors import ROLES
from tests.support import accessibility, browser
from tests.support.api import new_key
from tests.support.console import Visitor, pages
from tests.support.crawling import Routes, crawl, fullest_of_each_kind
from tests.support.full_project import full_project

pytestmark = pytest.mark.browser

chromium, tab = browser.chromium, browser.tab
require_accessible = accessibility.require_accessible

# No link leads to these, so the test opens them itself.
UNLINKED = ["/console/sign-in", "/console/expert", "/console/command-line", "/console/absent"]
# These are parts of a page that a script fetches, or steps of signing in that only redirect.
NO_PAGES = """show_standing show_scope show_blocks open_console begin_company_sign_in
    finish_company_sign_in"""
# These are outside any Project, and lead to the Projects of other tests.
INSTANCE = ["list_projects", "list_users", "list_operations"]
# A table that scrolls sideways gives no sign that it hides a button. Results have a column a Run.
BUTTONS_OUT_OF_SIGHT = """[...document.querySelectorAll("main :is(button, .button):not(.sides *)")]
    .filter((button) => button.checkVisibility() && button.getBoundingClientRect().x > innerWidth)
    .map((button) => button.innerText)"""


@pytest.fixture(scope="module")
def full(server, provider):
    return full_project(server.admin, provider)


@pytest.fixture
def faults_of(tab, require_accessible):
    """Goes on after a faulty page, so that one run names them all."""
    page = tab()

    def inspect(found):
        faults = {}
        for shown in found:
            page.set_viewport_size({"width": 390, "height": 900})
            page.goto(shown.address)
            try:
                assert page.evaluate(BUTTONS_OUT_OF_SIGHT) == []
                require_accessible(page)
            except AssertionError as fault:
                faults[shown.route] = str(fault)
                print(shown.address, fault)
        return faults

    return inspect


def broken_links(found):
    return [(page.source, page.address, page.status) for page in found if page.status >= 400]


def test_every_kind_of_page_is_accessible_and_fits_a_phone(api, full, faults_of):
    admin, home = Visitor(api.url, api.token), f"/console/projects/{full.key}"
    found = crawl(admin, home, avoid=INSTANCE)
    assert not broken_links(found)
    found += crawl(admin, "/console", *UNLINKED, avoid={page.route for page in found})
    kinds = {route.name for route in pages() if route.is_get}
    assert kinds - {page.route for page in found} <= set(NO_PAGES.split())

    assert faults_of(fullest_of_each_kind(found)) == {}


def test_so_is_every_page_of_an_empty_project(api, faults_of):
    home = f"/console/projects/{api.post('/v1/projects', {'key': new_key()})['key']}"
    found = crawl(
        Visitor(api.url, api.token), home, avoid=[*INSTANCE, "show_account", "show_operations"]
    )
    assert not broken_links(found)

    assert faults_of(fullest_of_each_kind(found)) == {}


@pytest.mark.parametrize("role", ["viewer", "editor"])
def test_nobody_is_shown_a_link_or_a_form_that_would_refuse_them(api, full, role):
    visitor = Visitor(api.url, full.client(role).token)
    found = crawl(visitor, f"/console/projects/{full.key}", avoid=["list_operations"])
    assert not broken_links(found)

    routes, allowed = Routes(), {"any", *ROLES[: ROLES.index(role) + 1]}
    offered = [
        (page.address, target, routes.of(target, method))
        for page in found
        for method, targets in [("GET", page.links), ("POST", page.posts)]
        for target in set(targets)
    ]
    assert not [link for *link, route in offered if route and route.access.role not in allowed]
