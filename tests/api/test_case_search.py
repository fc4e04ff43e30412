import pytest

from tests.support.api import Project, case
from tests.support.images import data_url, noise

KETTLE = case("kettle", reference={"days": 30}, facets={"topics": ["returns"]})
STREET = {
    "key": "street",
    "content": {"input": [{"role": "user", "content": 'Wo ist die "GROSSE" Straße?\nÜbrigens'}]},
    "facets": {"topics": ["delivery"], "dimensions": {"language": ["de"], "tier": ["plus"]}},
}
TENT = case("tent", metadata={"by": "kettle"}, facets={"dimensions": {"language": ["en"]}})


@pytest.fixture
def stocked(project):
    project.publish("cases", [KETTLE, STREET, TENT])
    return project


def found(project, **query):
    return [item["key"] for item in project.api.all(f"{project.path}/cases", **query)]


def test_a_search_finds_words_in_the_key_the_input_and_the_reference(stocked):
    searches = {
        "KETTLE": ["kettle"],
        "30": ["kettle"],
        "question": ["kettle", "tent"],
        'übrigens strasse "große"': ["street"],
        "question street": [],
        "input": [],
        "user": [],
        "%": [],
        "\0": [],
    }
    assert {q: found(stocked, q=q, limit=1) for q in searches} == searches


def test_filters_take_any_value_of_a_facet_and_all_facets(stocked):
    assert found(stocked, topic=["returns", "delivery"]) == ["kettle", "street"]
    assert found(stocked, dimension=["language=de", "language=en"]) == ["street", "tent"]
    assert found(stocked, dimension=["language=en", "tier=plus"]) == []
    assert found(stocked, topic="returns", q="tent") == []
    counts = stocked.api.get(f"{stocked.path}/case-counts", topic="returns")
    assert (counts["total"], counts["matching"]) == (3, 1)
    assert counts["dimensions"] == {"language": {"de": 1, "en": 1}, "tier": {"plus": 1}}


def test_a_search_follows_each_change_and_a_version_does_not(stocked, api):
    version = stocked.version([KETTLE])
    assert found(stocked, q="30") == ["kettle"]
    stocked.publish("cases", [KETTLE | {"reference": [60, data_url(noise())]}])
    assert (found(stocked, q="30"), found(stocked, q="60")) == ([], ["kettle"])
    assert found(stocked, q="iVBOR") == []
    assert found(stocked, q="30", version_id=version.id) == ["kettle"]
    assert found(stocked, q="30", status="superseded") == ["kettle"]

    api.post(f"{stocked.path}/cases/tent/retire")
    assert found(stocked, retired=True) == ["tent"]
    assert found(stocked, retired=False) == ["kettle", "street"]
    stocked.publish("cases", [TENT])
    assert found(stocked, retired=True) == []
    other = Project(api)
    assert found(other, q="kettle") == []
    api.refused(404, "GET", f"{other.path}/cases", params={"version_id": version.id})


def test_positions_hold_across_blocks(project):
    many = [case(f"k{n:05}", facets={"topics": [f"t{n % 1000}"]}) for n in range(9000)]
    project.publish("cases", many)
    assert found(project, topic="t7", limit=4) == [f"k{n:05}" for n in range(7, 9000, 1000)]
    assert found(project, q="k0899", topic="t999") == ["k08999"]


def test_labelling_changes_only_the_facets_of_the_newest_revision(stocked, api):
    first = api.get(f"{stocked.path}/cases/street")
    stocked.publish("cases", [STREET | {"reference": 10**30}])
    change = {"add": {"scenarios": ["lost"]}, "remove": {"dimensions": {"tier": ["plus"]}}}
    path = f"{stocked.path}/case-facets"
    assert api.post(path, change | {"cases": [first["id"]]}) == {"updated": 1, "unchanged": 0}
    street = api.get(f"{stocked.path}/cases/street")
    assert (street["reference"], street["content"]) == (10**30, STREET["content"])
    assert street["facets"]["dimensions"] == {"language": ["de"]}

    api.post(f"{stocked.path}/cases/tent/retire")
    everything = change | {"filter": {}}
    assert api.refused(409, "POST", path, everything | {"expected_count": 3})
    assert api.post(path, everything) == {"updated": 1, "unchanged": 1}
    assert api.post(path, change | {"filter": {"q": "absent"}}) == {"updated": 0, "unchanged": 0}
    assert found(stocked, scenario="lost") == ["kettle", "street"]
    api.refused(422, "POST", path, change | {"cases": ["tent"]})
    api.refused(422, "POST", path, change)


def test_a_label_stays_with_the_benchmark_that_keeps_its_own_case(project, api):
    project.publish("cases", [case("own"), case("shared")], benchmark="main")
    project.publish("cases", [case("own", reference="theirs")], benchmark="other")
    api.post(f"{project.path}/case-facets", {"filter": {}, "add": {"topics": ["new"]}})
    origins = [item["provenance"]["origin"] for item in api.all(f"{project.path}/cases")]
    assert origins == [{"benchmark": "other"}, {}]
