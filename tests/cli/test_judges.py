import json

from tests.support.judge_comparisons import Labelled, truthful, wrong_on
from trialbook import Trialbook


def test_judges_are_estimated_compared_and_read(cli, project, provider):
    labelled, better = Labelled(project, provider), provider.model(truthful)
    labelled.present.answer = wrong_on(labelled.keys[::3])
    file = cli.write("more.yaml", "- {name: 2.0, rubrics: {kind: {criterion: 007}}}")
    compare = "judges", "compare", f"{project.key}/main"
    tried = "--judge", f"local/{better.name}", "--reword", "kind=Is kind, a=b.", "--file", file
    assert "Name a contender" in cli.refused(*compare)
    assert "All\t320\t" in cli.within(*compare, *tried, "--dry-run").stdout
    assert not better.calls

    done = cli.within(*compare, *tried)
    assert done.stdout.splitlines()[1].startswith(f"{better.name}\t1\t1.000\t")
    assert "is better than the present judge" in done.stderr
    assert {call.section("criterion") for call in labelled.present.calls} == {
        *("Meets kind.", "Is kind, a=b.", "007")
    }
    (listed,) = json.loads(cli.within("judges", "list", f"{project.key}/main", "--json").stdout)
    assert cli.within("judges", "show", listed["id"]).stdout == done.stdout
    assert cli.within("judges", "retry", listed["id"]).stdout == done.stdout
    assert "already ended" in cli.refused("judges", "cancel", listed["id"])
    shown = cli.within("judges", "disagreements", listed["id"], "2.0", "--limit", 99).stdout
    assert {key for key in labelled.keys if key in shown} == {*labelled.keys[::3]} & {
        *labelled.tuning
    }

    stopped = cli.within(*compare, "--judge", "local/absent", code=3)
    assert "'absent' stopped" in stopped.stderr


def test_the_sdk_gives_the_winner_to_adopt(api, project, provider):
    labelled, better = Labelled(project, provider), provider.model(truthful)
    labelled.present.answer = wrong_on(labelled.keys[::3])
    contenders = [{"name": "<b>", "judge": better.settings()}]
    book = Trialbook(api.url, api.token)
    comparison = book.compare_judges(f"{project.key}/main", contenders)
    assert comparison.winner["judge"]["model"] == better.name
    assert [standing["name"] for standing in comparison.ranking] == ["<b>", "present"]
    assert len(comparison.disagreements(limit=3)) == 3
    assert str(comparison).splitlines()[3].startswith("<b> ")
    assert "<b>" not in comparison._repr_html_()
