"""A gate Rubric does not vanish, by a slip in its scope or by an editor's choice."""

import pytest

from tests.support.api import SAYS_YES, case

GATE = SAYS_YES | {"key": "guard", "policy": "safety", "criterion": "Is safe.", "gate": True}
CASES = [
    case("login-1", facets={"topics": ["account"], "dimensions": {"language": ["de"]}}),
    case("en-refund", facets={"topics": ["billing", "contact"], "scenarios": ["angry-customer"]}),
    case("terms", facets={"topics": ["contract"], "patterns": ["tricky"]}),
]
GROUPS = [
    {"key": "money", "topics": ["billing"]},
    {"key": "people", "topics": ["contact", "Account"]},
]


def versions(project):
    return f"{project.path}/benchmarks/main/versions"


def publish(project, rubric, policy_scope=None, cases=CASES):
    project.publish("cases", cases)
    project.publish("topic_groups", GROUPS)
    project.publish("policies", [{"key": "safety", "statement": "…", "applies_to": policy_scope}])
    project.publish("rubrics", [rubric])


@pytest.mark.parametrize(
    ("scope", "meant"),
    [
        ({"topics": ["Account"]}, "Topic 'account'"),
        ({"topics": ["billing", "acocunt"]}, "Topic 'account'"),
        ({"topics": ["accounts"]}, "Topic 'account'"),
        ({"topics": ["money"]}, "Topic Group 'money'"),
        ({"topic_groups": ["Money"]}, "Topic Group 'money'"),
        ({"topic_groups": ["people"]}, "Topic 'account'"),
        ({"scenarios": ["angry customer"]}, "Scenario 'angry-customer'"),
        ({"patterns": ["trickey"]}, "Pattern 'tricky'"),
        ({"dimensions": {"language": ["DE"]}}, "'language=de'"),
        ({"dimensions": {"langauge": ["de"]}}, "'language=de'"),
        ({"cases": ["terms", "Login_1"]}, "Case 'login-1'"),
    ],
)
def test_a_near_miss_is_refused_in_a_gate_rubric_or_its_policy(api, project, scope, meant):
    for rubric, policy_scope in ((GATE | {"applies_to": scope}, None), (GATE, scope)):
        publish(project, rubric, policy_scope)
        problem = api.refused(422, "POST", versions(project))
        assert problem["code"] == "near_miss"
        assert meant in problem["detail"]
        assert "'guard'" in problem["detail"]
    publish(project, GATE | {"applies_to": scope, "gate": False}, scope)
    assert api.post(versions(project))["number"] == 1


@pytest.mark.parametrize(
    ("scope", "pairs"),
    [
        ({"topics": ["contact"]}, 1),
        ({"topics": ["account", "Account", "shipping"]}, 1),
        ({"dimensions": {"language": ["da"]}}, 0),
        ({"cases": ["login-2", "login-11", "de-refund", "terms"]}, 1),
    ],
)
def test_another_name_is_no_near_miss(api, project, scope, pairs):
    publish(project, GATE | {"applies_to": scope})
    assert api.post(versions(project))["pair_count"] == pairs


def test_cases_that_spell_a_topic_in_two_ways_are_refused_until_both_are_covered(api, project):
    both = [*CASES, case("login-2", facets={"topics": ["Account"]})]
    publish(project, GATE | {"applies_to": {"topics": ["account"]}}, cases=both)
    assert "Topic 'Account'" in api.refused(422, "POST", versions(project))["detail"]
    publish(project, GATE | {"applies_to": {"topics": ["account", "Account"]}}, cases=both)
    assert api.post(versions(project))["pair_count"] == 2


SCOPED = GATE | {"applies_to": {"topics": ["account"]}}


def an_older_version(**changes):
    def request(project):
        older = project.publish("rubrics", [SCOPED | changes])["items"][0]["id"]
        project.version([], [SCOPED])
        return {"rubrics": [older]}

    return request


def after(action):
    return lambda project: action(project) and {}


DROPS = {
    "not chosen": (lambda _: {"rubrics": ["says-yes"]}, "is left out"),
    "retired": (after(lambda p: p.api.post(f"{p.path}/rubrics/guard/retire")), "is left out"),
    "retired Policy": (
        after(lambda p: p.api.post(f"{p.path}/policies/safety/retire")),
        "is left out",
    ),
    "older and no gate": (an_older_version(gate=False), "is no longer a gate"),
    "older and weaker": (an_older_version(check={"type": "length", "min": 0}), "is replaced"),
    "Cases left out": (lambda _: {"cases": ["terms"]}, "no longer applies"),
    "Cases relabelled": (
        after(lambda p: p.publish("cases", [case("login-1")])),
        "no longer applies",
    ),
}


@pytest.mark.parametrize("way", DROPS)
def test_dropping_a_gate_rubric_takes_a_manager(project, way):
    project.version(CASES, [SCOPED, SAYS_YES])
    prepare, words = DROPS[way]
    request, editor = prepare(project), project.client("editor")
    before = editor.all(versions(project))
    assert f"'guard' {words}" in editor.refused(403, "POST", versions(project), request)["detail"]
    assert editor.all(versions(project)) == before
    made = project.client("manager").post(versions(project), request)
    assert editor.post(versions(project), request)["digest"] == made["digest"]


def test_an_editor_makes_any_version_that_keeps_the_gates(project):
    first = project.version(CASES, [SCOPED, SAYS_YES])
    (held, _), editor = project.api.all(f"{first.path}/rubrics"), project.client("editor")
    project.publish("rubrics", [SCOPED | {"criterion": "Is very safe."}])
    for number, rubric in enumerate((held["id"], "guard"), 2):
        made = editor.post(versions(project), {"rubrics": [rubric], "cases": ["login-1"]})
        assert (made["number"], made["pair_count"]) == (number, 1)


def test_a_leak_does_not_pass_a_negative_gate_by_hiding_what_is_selected(api, project):
    check = {"type": "contains", "value": "secret", "select": "reply"}
    rubric = GATE | {"points": -1, "check": check}
    responses = [{"reply": "Hello."}, {"text": "The secret."}, '{"reply": "The secret."}']
    version = project.version([case(f"c00{n}") for n in range(3)], [rubric])
    trial = version.run(responses)["trials"][0]["id"]
    judged = [api.get(f"/v1/trials/{trial}/results/c00{n}")["judgments"][0] for n in range(3)]
    examples = [{"case_key": "c000", "response": response} for response in responses]
    tried = api.post(f"{project.path}/rubric-previews", {"rubric": rubric, "examples": examples})
    for judgments in (judged, tried["items"]):
        assert [judgment["outcome"] for judgment in judgments] == ["pass", "fail", "fail"]
