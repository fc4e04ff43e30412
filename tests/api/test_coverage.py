"""Declared facets, Coverage Stories, and the report on a Snapshot."""

import itertools
import random

import pytest

from tests.support.api import case

LANGUAGE = {
    "key": "language",
    "values": [{"value": "en"}, {"value": "de"}, {"value": "de-CH", "parent": "de"}],
}


def tagged(key, language, *topics):
    return case(key, facets={"dimensions": {"language": language.split()}, "topics": topics})


def stories(project, benchmark="main"):
    return f"{project.path}/benchmarks/{benchmark}/coverage-stories"


def story(*requirements, key="launch"):
    named = [{"key": f"r{n}"} | requirement for n, requirement in enumerate(requirements)]
    return {"coverage_stories": [{"key": key, "requirements": named}]}


def report(project, cases, **params):
    project.publish("cases", cases)
    snapshot = project.api.post(f"{project.path}/benchmarks/main/snapshots")
    return project.api.get(f"/v1/dataset-snapshots/{snapshot['id']}/coverage", **params)


def test_the_report_shows_what_is_met_the_gaps_and_undeclared_values(api, project):
    project.publish("dimensions", [LANGUAGE])
    project.publish("topics", [{"key": "returns"}, {"key": "post"}])
    requirements = [
        {"where": {"dimensions": {"language": ["de"]}}, "min_cases": 2},
        {"where": {"topics": ["post"]}, "min_share": 0.5},
        {"where": {"dimensions": {"language": ["en", "de"]}}}
        | {"for_each": ["dimension:language", "topic"]},
    ]
    api.post(stories(project), story(*requirements))
    cases = [tagged("a", "de de-CH", "returns"), tagged("b", "de-CH", "post")]
    coverage = report(project, [*cases, tagged("c", "en", "returns"), tagged("d", "EN")])

    (launch,) = coverage["stories"]
    german, post, both = launch["requirements"]
    assert (launch["outcome"], german["outcome"], german["fewest"]) == ("not_met", "met", 2)
    # Each new Case adds to the whole too: 1 of 4 becomes 3 of 6.
    assert (post["required"], post["gaps"][0]["cases"], post["gaps"][0]["to_add"]) == (2, 1, 2)
    (gap,) = both["gaps"]
    assert (gap["facets"]["dimensions"], gap["facets"]["topics"]) == (
        {"language": ["en"]},
        ["post"],
    )
    facets = {facet["kind"]: facet for facet in coverage["facets"]}
    assert facets["dimension"]["undeclared"] == [{"value": "language=EN", "cases": 1}]
    assert (facets["topic"]["undeclared"], facets["topic"]["cases_without"]) == ([], 1)


def test_combinations_agree_with_counting_one_by_one(api, project):
    rng, values = random.Random(1), {"a": "pqrs", "b": "tu", "c": "xyz"}
    declared = [{"key": k, "values": [{"value": v} for v in vs]} for k, vs in values.items()]
    project.publish("dimensions", declared)
    drawn = [{k: rng.sample(vs, rng.randrange(3)) for k, vs in values.items()} for _ in range(100)]
    axes = [f"dimension:{key}" for key in values]
    api.post(stories(project), story({"for_each": axes, "min_cases": 101}, {"min_share": 0.07}))
    cases = [case(f"c{n}", facets={"dimensions": d}) for n, d in enumerate(drawn)]
    every, share = report(project, cases)["stories"][0]["requirements"]
    counted = {
        tuple(gap["facets"]["dimensions"][key][0] for key in values): gap["cases"]
        for gap in every["gaps"]
    }
    assert counted == {
        (a, b, c): sum(a in d["a"] and b in d["b"] and c in d["c"] for d in drawn)
        for a, b, c in itertools.product(*values.values())
    }
    assert share["required"] == 7


def test_a_requirement_over_no_values_is_never_met(api, project):
    each = story({"for_each": ["dimension:language"]})
    assert api.refused(422, "POST", stories(project), each)["code"] == "uncountable_requirement"
    project.publish("dimensions", [LANGUAGE])
    api.post(stories(project), each)
    api.post(f"{project.path}/dimensions/language/retire")
    (launch,) = report(project, [case("a")])["stories"]
    assert launch["outcome"] == "unknown"
    assert "dimension:language" in launch["requirements"][0]["reason"]


def test_stories_are_versioned_within_their_benchmark(api, project):
    for other in ("mai", "main-2", "main2"):
        api.post(f"{project.path}/benchmarks", {"key": other})
        foreign = api.post(stories(project, other), story({}))["items"][0]
    first = api.post(stories(project), story({}))["items"][0]
    assert (first["key"], first["number"]) == ("launch", 1)
    api.post(stories(project), story({"min_cases": 2}))
    api.post(stories(project), story({}, key="old"))
    api.post(f"{stories(project)}/old/retire")

    listed = api.all(stories(project), limit=1)
    assert [(s["key"], s["number"]) for s in listed] == [("launch", 2), ("old", 1)]
    assert [s["number"] for s in api.all(f"{stories(project)}/launch/history")] == [2, 1]
    api.refused(404, "GET", f"{stories(project)}/{foreign['id']}")
    assert [s["outcome"] for s in report(project, [case("a")])["stories"]] == ["not_met"]
    assert report(project, [case("a")], story=first["id"])["stories"][0]["outcome"] == "met"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([{"value": "a"}, {"value": "a"}], "listed twice"),
        ([{"value": "a", "parent": "b"}], "not in `values`"),
        ([{"value": "a", "parent": "b"}, {"value": "b", "parent": "a"}], "loop"),
    ],
)
def test_an_ontology_must_be_a_tree(api, project, values, cause):
    body = {"dimensions": [{"key": "d", "values": values}]}
    assert cause in api.refused(422, "POST", f"{project.path}/dimensions", body)["detail"]


def test_a_topic_group_declared_after_the_snapshot_counts_its_cases(api, project):
    snapshot = report(project, [tagged("a", "en", "post", "returns")])["snapshot_id"]
    project.publish("topic_groups", [{"key": "after-sales", "topics": ["returns", "post"]}])
    api.post(stories(project), story({"for_each": ["topic_group"]}))
    (launch,) = api.get(f"/v1/dataset-snapshots/{snapshot}/coverage")["stories"]
    assert (launch["outcome"], launch["requirements"][0]["fewest"]) == ("met", 1)
