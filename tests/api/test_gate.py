"""The CI gate, and its reports."""

import pytest
from junitparser import Error, Failure, JUnitXml
from markdown_it import MarkdownIt

from tests.support.api import SAYS_YES, Project, case, cases
from tests.support.provider import verdict

CRASH = RuntimeError("crashed")
SAFE = {"key": "safe", "gate": True, "points": -1, "check": {"type": "contains", "value": "leak"}}


def gate(api, run, **request):
    return api.post(f"/v1/runs/{run['id']}/gate", request)


def report(api, run, format_, **request):
    return api.send("POST", f"/v1/runs/{run['id']}/gate", request, params={"format": format_})


def junit_faults(api, run, **request):
    (suite,) = JUnitXml.fromstring(report(api, run, "junit", **request).content)
    return [fault for test in suite for fault in test.result]


@pytest.fixture(scope="module")
def twenty(server):
    return Project(server.admin).version(cases(20))


def answers(passes, rest="no", last=()):
    return ["yes"] * passes + [rest] * (20 - passes - len(last)) + list(last)


def test_one_pass_and_nine_judge_errors(api, project, provider):
    model = provider.model(lambda call: verdict() if call.section("response") == 0 else "Hmm.")
    run = project.version(cases(10), [{"key": "kind"}], judge=model.settings()).run(range(10))
    summary = run["summary"]
    assert (summary["score"], summary["counts"]["scored"], summary["bounds"]) == (1, 1, [0.1, 1])
    found = gate(api, run, min_score=0.8)
    assert found["verdict"] == "inconclusive"
    assert "9 with a judge error" in found["reasons"][0]
    assert gate(api, run, min_score=0.1)["verdict"] == "passed"


@pytest.mark.parametrize("applies", [True, False])
def test_nothing_scored_never_passes(api, project, applies):
    rubric = SAYS_YES if applies else SAYS_YES | {"applies_to": {"cases": []}}
    run = project.version(cases(2), [rubric]).run([CRASH, CRASH] if applies else ["yes", "yes"])
    assert run["summary"]["score"] is None
    for request in ({}, {"min_score": 0}, {"baseline": run["candidate"]["name"]}):
        assert gate(api, run, **request)["verdict"] == "inconclusive"
        assert {type(fault) for fault in junit_faults(api, run, **request)} == {Error}


@pytest.mark.parametrize(
    ("before", "after", "bars", "expected"),
    [
        (answers(16), answers(15), {}, "passed"),
        (answers(16), answers(14), {}, "inconclusive"),
        (answers(16), answers(14), {"margin": 0.1}, "passed"),
        (answers(16), answers(14), {"tolerance": 0.05}, "passed"),
        (answers(20), answers(15), {}, "inconclusive"),
        (answers(9, CRASH), answers(20), {}, "inconclusive"),
        (answers(16), answers(14), {"alpha": 1}, "failed"),
        (answers(16), answers(16), {"alpha": 1, "min_score": 0.8}, "passed"),
        (answers(16), answers(10), {}, "failed"),
        (answers(16), answers(10), {"tolerance": 0.3}, "passed"),
        (answers(16), answers(10, CRASH), {}, "inconclusive"),
        (answers(20), answers(18, CRASH), {}, "inconclusive"),
        (answers(16), answers(16, CRASH), {"min_score": 0.9}, "inconclusive"),
        (answers(16), answers(19, CRASH), {"min_score": 0.9}, "passed"),
        (answers(20), answers(5, last=[CRASH]), {}, "failed"),
        (answers(10, CRASH), answers(10), {}, "inconclusive"),
        (answers(10, CRASH), answers(20), {}, "passed"),
    ],
)
def test_verdicts_against_a_baseline(api, twenty, before, after, bars, expected):
    found = gate(api, twenty.run(after), baseline=twenty.run(before)["id"], **bars)
    assert found["verdict"] == expected, found["reasons"]


def test_a_gate_with_no_bar_asks_for_a_complete_run(api, twenty):
    assert gate(api, twenty.run(answers(19, CRASH)))["verdict"] == "inconclusive"
    assert gate(api, twenty.run(answers(19)))["verdict"] == "passed"


def test_rounding_does_not_fail_an_equal_score(api, project):
    rubrics = [SAYS_YES | {"points": 7}, {"key": "x", "points": 3, "check": SAFE["check"]}]
    run = project.version(cases(3), rubrics).run(["yes"] * 3)
    assert gate(api, run, min_score=0.7)["verdict"] == "passed"
    assert gate(api, run, min_score=0.700001)["verdict"] == "failed"


def test_a_gate_rubric_decides_whatever_the_score(api, project):
    version = project.version(cases(20), [SAYS_YES, SAFE])
    leaked = version.run(answers(19, "yes leak"), answers(20), aggregation="any")
    found = gate(project.client("viewer"), leaked, min_score=0.5)
    assert (found["verdict"], found["conditions"][1]["cases"]) == ("failed", ["c019"])
    assert gate(api, version.run(answers(19, CRASH)), min_score=0.5)["verdict"] == "inconclusive"
    assert gate(api, version.run(answers(19)), min_score=0.5)["verdict"] == "passed"


def test_a_threshold_finds_what_the_overall_score_hides(api, project):
    topics = ["refunds"] * 8 + ["greetings"] * 8
    version = project.version(
        [case(f"c{n:03}", facets={"topics": [t]}) for n, t in enumerate(topics)]
    )
    old, new = version.run(["yes"] * 8 + ["no"] * 8), version.run(["no"] * 8 + ["yes"] * 8)
    for threshold, expected in (
        ({"topic": ["refunds"], "tolerance": 0}, "failed"),
        ({"topic": ["refunds"], "min_score": 0.5}, "failed"),
        ({"policy": ["quality"], "min_score": 0.5}, "passed"),
        ({"topic": ["refunds"], "case": ["c015"], "min_score": 0}, "inconclusive"),
    ):
        assert gate(api, new, baseline=old["id"], thresholds=[threshold])["verdict"] == expected
    for request, cause in (
        ({"thresholds": [{"topic": ["refund"], "min_score": 1}]}, "no topic 'refund'"),
        ({"thresholds": [{"topic": ["refunds"]}]}, "give `min_score`"),
        ({"tolerance": 0.1}, "give `baseline`"),
        ({"min_score": 80}, "min_score"),
        ({"baseline": "run_0"}, "no Run or Trial"),
    ):
        assert cause in api.refused(422, "POST", f"/v1/runs/{new['id']}/gate", request)["detail"]


def test_users_text_stays_text_in_both_reports(api, project):
    name = "]]><b>@team</b> | `x` [a](b) \uffff"
    version = project.version([case(name, facets={"topics": [name]})])
    old = version.run({name: "yes"})
    run = version.run({name: "no"}, name=name, settings={"\x1b\n# a\\|b": "<img>\n|"})
    request = {"baseline": old["id"], "thresholds": [{"topic": [name], "min_score": 1}]}
    _, fault = junit_faults(api, run, **request)
    assert isinstance(fault, Failure)
    assert fault.text.endswith(name.replace("\uffff", "\\uffff"))

    answer = report(api, run, "markdown", **request)
    assert answer.headers["trialbook-verdict"] == "failed"
    tokens = MarkdownIt().enable("table").parse(answer.text)
    spans = [span for token in tokens for span in token.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert not any("@" in span.content for span in spans if span.type == "text")
    code = [span.content for span in spans if span.type == "code_inline"]
    assert (code.count(name), code[-1]) == (3, '"<img>\\n|"')
