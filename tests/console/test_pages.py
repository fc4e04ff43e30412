"""What the result pages show, with ordinary content and with odd."""

import html
import re
from urllib.parse import quote

import pytest

from tests.support.api import SAYS_YES, case, cases, results
from tests.support.console import Visitor

VIEWS = ("", "/matrix", "/matrix?group_by=topic", "/runs", "/arena", "/comparison", "/cases/c000")


@pytest.fixture(scope="module")
def admin(server):
    return Visitor(server.url, server.admin.token)


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<main")[2])).split())


def link(page, label):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>{label}', page)[1])


def test_every_view_stands_with_no_run_an_open_one_and_an_unscored_one(admin, project):
    version = project.version(cases(2))
    root = f"/console/versions/{version.id}"
    for view in VIEWS:
        assert "Import responses" in admin.html(root + view)
    version.submit(["yes"])
    version.run([RuntimeError("down")] * 2)
    for view in VIEWS:
        admin.html(root + view)
    assert "Inconclusive" in admin.html(f"{root}/comparison")
    assert "0 of 2 scored : 2 failed to execute" in text_of(admin.html(f"{root}/matrix"))


def test_the_matrix_keeps_its_choices_from_page_to_page(admin, project):
    version = project.version(cases(5))
    version.run(["yes"] * 5, name="twice")
    again = version.run(["no", "yes", "no", "no", "yes"], name="twice")
    first = admin.html(
        f"/console/versions/{version.id}/matrix", runs=again["id"], outcome="fail", limit=2
    )
    second = admin.html(link(first, "Next page"))
    assert [re.findall(r">(c\d+)</a>", page) for page in (first, second)] == [
        ["c000", "c002"],
        ["c003"],
    ]
    assert "Filtered: 3 of 5 Cases" in text_of(second)
    assert "twice Not used for score Completeness" in text_of(second)
    assert "Unfiltered: 40%" in text_of(second)
    assert "Filtered" not in admin.html(link(second, "Clear"))


def test_the_comparison_and_the_arena_take_the_right_side(admin, project):
    version = project.version(cases(10))
    version.run(["yes"] * 9 + ["no"], name="before")
    version.run(["no"] * 9 + ["yes"], name="after")
    root = f"/console/versions/{version.id}"
    comparison = text_of(admin.html(f"{root}/comparison"))
    assert re.search("Worse.*Regressions 9.*c000.*Gains 1.*c009", comparison)
    arena = text_of(admin.html(f"{root}/arena"))
    assert re.search("90%.*Ahead 9 won, 0 tied, 1 lost [+]80.*10%.*Behind 1 won", arena)


def test_one_ticked_run_is_compared_with_the_newest(admin, project):
    version = project.version(cases(1))
    old, _, new = (version.submit(["yes"])["run"]["id"] for _ in range(3))
    asked = admin.get(f"/console/versions/{version.id}/comparison", ticked=old).url.params
    assert (asked["baseline"], asked["candidate"]) == (old, new)
    page = admin.html(f"/console/versions/{version.id}/comparison", runs=old)
    assert re.findall(r'value="(\w+)" selected', page) == [old, new]


def test_many_trials_are_counted_by_state(admin, project):
    version = project.version(cases(1))
    run = version.run(*[["yes"]] * 3)
    project.api.post(f"/v1/runs/{run['id']}/trials", {"results": results(["no"])})
    page = text_of(admin.html(f"/console/versions/{version.id}/runs"))
    assert re.search("3 completed 1 open Trial 4 Open.*Not in the score.*Completed: 1 2 3", page)


def test_a_cases_rubrics_come_in_pages_that_a_correction_keeps(admin, project):
    rubrics = [SAYS_YES | {"key": f"r{n:03}"} for n in range(200)]
    version = project.version(cases(1), [*rubrics, SAYS_YES | {"key": "z", "points": -1}])
    (trial,) = version.run(["yes"])["trials"]
    first = admin.html(f"/console/versions/{version.id}/cases/c000")
    assert "1 to 200 of 201 Rubrics" in first
    assert re.search("Meets z.*Fail by check", text_of(admin.html(link(first, "Next"))))
    form = {
        "case_id": "c000",
        "rubric": "z",
        "outcome": "pass",
        "reason": "Fine.",
        "view": "part=2",
    }
    assert "corrected by" in admin.post(f"/console/trials/{trial['id']}/corrections", **form).text


def test_a_failed_admission_gives_its_reason_and_can_be_retried(admin, server, project, provider):
    version = project.version(cases(1), [{"key": "kind"}], judge=provider.model().settings())
    project.api.put(f"{project.path}/budget", {"calls": 0})
    (trial,) = version.run(["hello"])["trials"]
    path, retry = f"/console/versions/{version.id}/runs", f"/console/trials/{trial['id']}/retry"
    page = admin.html(path)
    assert trial["evaluation"]["cause"]["message"] in text_of(page)
    assert retry in page
    assert retry not in Visitor(server.url, project.client("viewer").token).html(path)
    project.api.put(f"{project.path}/budget", {})
    assert admin.post(retry).url.path == path
    assert project.api.wait(trial["id"])["evaluation"]["state"] == "completed"


def test_a_case_shows_each_trial(admin, project):
    version = project.version(cases(1))
    version.run(["yes at first"], ["then no"])
    first = admin.html(f"/console/versions/{version.id}/cases/c000")
    second = admin.html(link(first, "Trial 2"))
    assert ("yes at first" in first, "then no" in first) == (True, False)
    assert ("yes at first" in second, "then no" in second) == (False, True)


def test_odd_content_in_twenty_columns_is_shown(admin, project):
    inputs = [[], [{"role": None}], {"messages": [1]}, [{"role": "user", "items": [0]}], None]
    key = "a/b?c#d " + "\N{HEBREW LETTER ALEF}" * 240
    odd = [case(f"c{n:03}", content={"input": value}) for n, value in enumerate(inputs)]
    version = project.version([*odd, case(key)], [SAYS_YES | {"points": -2, "gate": True}])
    responses = ["a\0b", "", None, 0, False, [], {"items": 1}, "a b " * 25_000, "b a a " * 17_000]
    for response in (responses * 3)[:21]:
        run = version.run({"c000": response, key: response})
    root = f"/console/versions/{version.id}"
    for view in (*VIEWS, *(f"/cases/{item['key']}" for item in odd)):
        admin.html(root + view)
    matrix = admin.html(f"{root}/matrix")
    assert "1 older Run not shown" in matrix
    page = admin.html(link(matrix, "a/b") + "&diff=true")
    assert "a\N{SYMBOL FOR NULL}b" in page
    assert "No result was submitted" not in page
    by_key = admin.html(f"{root}/cases/{quote(key)}?runs={run['id']}&runs={run['id']}")
    admin.html(link(by_key, "Plain"))


@pytest.mark.parametrize(
    ("view", "status", "cause"),
    [
        ("/matrix?limit=0", 422, "limit"),
        ("/matrix?cursor=x", 422, "cursor"),
        ("/matrix?topic=%00", 422, "no topic"),
        ("/matrix?runs=%00", 422, "control characters"),
        ("/matrix?wrong_in=run_a", 422, "one of the columns"),
        ("/comparison?baseline=a", 422, "candidate"),
        ("/comparison?ticked=a&ticked=b&ticked=c", 422, "Tick two"),
        ("/cases/nothing", 404, "nothing"),
        ("/cases/%00", 404, "no page"),
        ("/nowhere", 404, "no page"),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(admin, project, view, status, cause):
    answer = admin.get(f"/console/versions/{project.version(cases(1)).id}{view}")
    assert answer.status_code == status
    assert cause.lower() in text_of(answer.text).lower()


def test_several_trials_show_pass_at_k_and_pass_hat_k(admin, project):
    version = project.version(cases(4))
    version.run(["no"] * 4)
    version.run(["yes", "yes", "no", "no"], ["yes", "no", "yes", "no"])
    root = f"/console/versions/{version.id}"
    assert re.search(r"pass@k 50% 75% pass\^k 50% 25%", text_of(admin.html(root)))
    for view in ("/matrix", "/runs", "/comparison", "/arena"):
        page = text_of(admin.html(root + view))
        assert page.count("pass@") == page.count("pass@2 75% · pass^2 25%") == 1


def test_a_run_that_awaits_a_trial_says_so(admin, project):
    version = project.version(cases(1))
    version.run(["yes"], planned_trials=3)
    for view in ("", "/matrix", "/runs", "/cases/c000"):
        assert "Awaits 2 more Trials" in admin.html(f"/console/versions/{version.id}{view}")


def test_gains_are_listed_however_many_regressions_there_are(admin, project):
    version = project.version(cases(62))
    version.run(["yes"] * 60 + ["no"] * 2)
    version.run(["no"] * 60 + ["yes"] * 2)
    page = admin.html(f"/console/versions/{version.id}/comparison")
    assert re.search("Gains 2 .*c060.*c061", text_of(page))
    assert "1 of 2 Previous Next" in text_of(admin.html(link(page, "c060")))


def test_the_arena_says_what_its_verdict_leaves_out(admin, project):
    version = project.version(cases(1))
    one, _ = version.run(["yes"]), version.run(["no"])
    path = f"/console/versions/{version.id}/arena"
    assert "on the total alone" in admin.html(path)
    assert "One is chosen" in admin.html(path, runs=one["id"])


def test_the_way_back_from_a_case_leads_to_its_page_of_the_matrix(admin, project):
    version = project.version(cases(6))
    version.run(["no", "no", "yes", "no", "no", "no"])
    root = f"/console/versions/{version.id}"
    page = admin.html(f"{root}/cases/c004", outcome="fail", limit=2)
    assert "4 of 5" in text_of(page)
    assert re.findall(r">(c\d+)</a>", admin.html(link(page, "← The filtered"))) == ["c003", "c004"]
    assert "Not among the 5 filtered" in admin.html(f"{root}/cases/c002", outcome="fail")
    assert "Not among the 0 filtered" in admin.html(f"{root}/cases/c002", flaky=True, place=9)


def test_a_run_that_awaits_a_trial_leads_to_its_import(admin, project):
    version = project.version(cases(1))
    run = version.run(["yes"], planned_trials=2)
    listed = admin.html(f"/console/versions/{version.id}/runs")
    (link,) = re.findall(r'href="([^"]+)">Add a Trial', listed)
    assert admin.get(link).url.query.decode() == f"run={run['id']}&trial=2"
