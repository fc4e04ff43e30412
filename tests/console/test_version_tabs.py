import html
import re

import pytest

from tests.support.api import cases
from tests.support.console import Visitor


def tab(page, label):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>{label}</a>', page.text)[1])


def test_the_tabs_keep_the_chosen_runs_and_their_order(server, project):
    version = project.version(cases(1))
    first, second, third, _ = (version.run(["yes"])["id"] for _ in range(4))
    visitor, root = Visitor(server.url, server.admin.token), f"/console/versions/{version.id}"
    for chosen in ([third, first], [third, second, first]):
        page = visitor.get(f"{root}/matrix", runs=chosen)
        page = visitor.get(tab(page, "Compare"))
        assert (page.url.params["baseline"], page.url.params["candidate"]) == (third, first)
        for label in ("Arena", "Dashboard", "Runs", "Matrix"):
            page = visitor.get(tab(page, label))
            assert (page.status_code, page.url.params.get_list("runs")) == (200, chosen)
    assert tab(visitor.get(f"{root}/matrix", runs="run_gone"), "Matrix") == f"{root}/matrix"


def test_only_runs_that_were_chosen_follow_across_tabs(server, project):
    version = project.version(cases(1))
    first, *_ = (version.run(["yes"])["id"] for _ in range(3))
    visitor, root = Visitor(server.url, server.admin.token), f"/console/versions/{version.id}"
    assert tab(visitor.get(f"{root}/comparison"), "Matrix") == f"{root}/matrix"
    for view in ("comparison", "agent-task"):
        page = visitor.get(f"{root}/{view}", runs=first)
        assert tab(page, "Matrix") == f"{root}/matrix?runs={first}"


def test_the_rarer_pages_are_in_a_menu_that_names_the_open_one(server, project):
    version = project.version(cases(1))
    visitor, root = Visitor(server.url, server.admin.token), f"/console/versions/{version.id}"
    row, menu = visitor.html(root).split("<summary>More views</summary>")
    assert (">Arena<" in row, ">Arena<" in menu) == (False, True)
    assert ">Judge agreement<" not in menu
    assert '<summary aria-current="true">Audits</summary>' in visitor.html(f"{root}/audits")


@pytest.mark.parametrize("archived", ["", "/benchmarks/main"])
def test_nothing_offers_an_import_once_it_is_archived(server, project, archived):
    version = project.version(cases(1))
    visitor, root = Visitor(server.url, server.admin.token), f"/console/versions/{version.id}"

    def offers():
        views = ("", "/matrix", "/runs", "/import")
        return {f'{root}/import"' in visitor.html(root + view) for view in views}

    assert offers() == {True}
    project.api.patch(project.path + archived, {"archived": True})
    assert offers() == {False}
    assert "takes no new Runs" in visitor.html(f"{root}/import")
