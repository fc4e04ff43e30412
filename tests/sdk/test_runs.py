import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.api import case
from trialbook import GateNotPassed, Refused, Result, TrialbookError, UnknownRun, views

KEYS = [f"c{index:02}" for index in range(20)]
CONTRACT = Path(__file__).parents[2] / "openapi" / "openapi.json"
JSON_TYPES = {"int": "integer", "float": "number", "bool": "boolean", "str": "string"}


def saying(no=(), **others):
    return {key: "no" if key in no else "yes" for key in KEYS} | others


def test_a_gate_that_fails_names_the_regressed_cases_and_their_reasons(book, shop):
    main = book.submit(shop, saying(), candidate="main")
    assert main.gate(min_score=1).require() is None
    run = book.submit(shop, saying(no=KEYS[:12]), candidate="change")
    gate = run.gate(baseline="main", min_score=0.3)
    assert (gate.verdict, bool(gate)) == ("failed", False)
    with pytest.raises(GateNotPassed) as raised:
        gate.require()
    for words in ("c00 (1.000 to 0.000)", "Case c00", 'response: "no"', "failed says-yes", run.url):
        assert words in str(raised.value)
    assert "    Case c00" in gate.markdown()
    assert ElementTree.fromstring(gate.junit()).findall(".//failure")
    comparison = run.compare(main)
    assert (comparison.verdict, comparison.regressions, comparison.delta) == ("worse", 12, -0.6)
    assert str(comparison).startswith("Worse: -0.600")
    assert run.gate(thresholds=[{"case": "c19", "min_score": 1}]).passed


def test_failing_on_the_hard_cases_is_inconclusive_and_does_not_pass(book, shop):
    crashes = dict.fromkeys(KEYS[:10], TimeoutError("slow"))
    gate = book.submit(shop, saying(**crashes), candidate="a").gate(min_score=0.8)
    assert gate.verdict == "inconclusive"
    with pytest.raises(GateNotPassed, match="TimeoutError: slow"):
        gate.require()


def test_a_baseline_that_does_not_exist_is_an_error(book, shop):
    run = book.submit(shop, saying(), candidate="a")
    with pytest.raises(UnknownRun, match="Evaluate the baseline first"):
        run.gate(baseline="main")
    with pytest.raises(TrialbookError, match="empty"):
        run.gate(baseline="")


def test_a_name_with_two_runs_is_not_gated_on_the_first(book, shop):
    book.submit(shop, saying(), candidate="a")
    book.submit(shop, saying(no=KEYS), candidate="a")
    with pytest.raises(TrialbookError, match="will not choose"):
        book.run("a", shop).gate(min_score=0.5)


def test_submitting_checks_first_and_sends_the_same_once(book, shop):
    for answers, message in [
        (saying(c99="yes"), "has no Case 'c99'"),
        ({"c00": "yes"}, "19 of 20 Cases have no response"),
        (saying(c03=b"yes"), "result of 'c03' cannot be JSON"),
    ]:
        with pytest.raises(TrialbookError, match=message):
            book.submit(shop, answers, candidate="a")
    with pytest.raises(Refused) as refusal:
        book.submit(shop, saying(c03=Result("yes", cost=-1)), candidate="a")
    assert refusal.value.causes[0]["location"] == "results[3].cost"
    first, second = (book.submit(shop, saying(), saying(no=KEYS), candidate="a") for _ in "12")
    assert (first.id, first.summary.score) == (second.id, 0.5)
    partial = book.submit(shop, {"c00": "yes"}, candidate="b", allow_partial=True)
    assert partial.summary.counts.missing == 19


def test_the_server_reads_files_of_responses(book, home, shop):
    for name, reply in (("a.csv", "yes"), ("b.csv", "no")):
        (home / name).write_text("id,Said\n" + "".join(f"{key},{reply}\n" for key in KEYS))
    (home / "bad.csv").write_text("id,Said\nc99,yes\n")
    with pytest.raises(Refused, match="c99"):
        book.submit(shop, "a.csv", "bad.csv", candidate="a", response_column="Said")
    run = book.submit(shop, "a.csv", home / "b.csv", candidate="a@v1", response_column="Said")
    assert (run.candidate, run.summary.score, run.summary.complete) == ("a@v1", 0.5, True)


def test_a_production_failure_becomes_a_case_and_old_runs_are_reevaluated(book, shop):
    main = book.submit(shop, saying(), candidate="main")
    for _ in range(2):
        assert book.add_case(shop, key="ticket-7", input="Why?", reference="yes") == f"{shop}@2"
    with pytest.raises(TrialbookError, match="another Case 'c00'"):
        book.add_case(shop, key="c00", input="Something else")
    again = main.reevaluate()
    assert (again.version, again.summary.counts.missing) == (f"{shop}@2", 1)
    assert book.evaluate(shop, lambda _: "yes", candidate="change").gate(baseline="main").passed


def test_users_text_stays_text(book, project):
    hostile = "<img src=x>\x1b[2J\n::error::x\n```\n@everyone"
    project.version([case("<b>|@all")])
    run = book.submit(f"{project.key}/main", {"<b>|@all": hostile}, candidate="<script>")
    assert "<script>" not in run._repr_html_()
    assert ElementTree.fromstring(run._repr_html_()).find("caption/a").get("href") == run.url
    assert str(run).splitlines()[3].split()[:2] == ["says-yes", "0.000"]
    gate = run.gate(min_score=1)
    assert "\x1b" not in str(gate)
    assert not any(line.strip().startswith("::") for line in str(gate).splitlines())
    quoting = [line for line in gate.markdown().splitlines() if "@everyone" in line]
    assert quoting
    assert all(line.startswith("    ") for line in quoting)


@pytest.mark.parametrize(
    "view",
    [
        "Counts",
        "Summary",
        "GateCondition",
        "CaseChange",
        "Comparison",
        "ExplainedJudgment",
        "AuditDifference",
    ],
)
def test_the_types_agree_with_the_contract(view):
    schema = json.loads(CONTRACT.read_bytes())["components"]["schemas"][view]
    for field in dataclasses.fields(getattr(views, view)):
        if field.name == "document":
            continue
        assert field.name in schema["required"]
        stated = schema["properties"][field.name]
        forms = stated.get("anyOf", [stated])
        ours = getattr(field.type, "__name__", None) or str(field.type)
        assert ({"type": "null"} in forms) == ("None" in str(field.type)), field.name
        if ours == "Literal":
            assert set(field.type.__args__) == set(forms[0]["enum"])
        elif expected := JSON_TYPES.get(ours.removesuffix(" | None")):
            assert forms[0]["type"] == expected, field.name


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, trialbook; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"app", "asyncio", "httpx"} & set(loaded)


def test_a_run_is_not_gated_against_its_own_responses(book, shop):
    run = book.evaluate(shop, lambda _: "no", candidate="a")
    book.add_case(shop, key="new", input="Hello?")
    for gated, baseline in ((run, run), (run, run.id), (run.reevaluate(), run)):
        with pytest.raises(TrialbookError, match="own responses"):
            gated.gate(baseline=baseline)


def test_a_comparison_takes_the_gates_baseline_from_an_earlier_version(book, shop):
    book.evaluate(shop, lambda _: "yes", candidate="main")
    book.add_case(shop, key="new", input="Hello?")
    comparison = book.evaluate(shop, lambda _: "no", candidate="a").compare("main")
    assert (comparison.verdict, comparison.regressions) == ("worse", 20)


def test_chunks_with_no_text_are_left_out_of_a_stream(book, shop):
    run = book.evaluate(shop, lambda _: (chunk for chunk in ("y", "es", None)), candidate="a")
    assert {row["response"] for row in run.rows()} == {"yes"}


def test_an_absent_file_or_a_list_of_the_wrong_things_is_named(book, shop):
    run = book.evaluate(shop, lambda _: "yes", candidate="a")
    for call, why in (
        (lambda: book.submit(shop, "absent.csv", candidate="a"), "Cannot read absent.csv"),
        (lambda: book.define(shop, cases="absent.csv", rubrics=[]), "Cannot read absent.csv"),
        (lambda: book.define(shop, cases={"key": "a"}, rubrics=[]), "`cases` is a list of dicts"),
        (lambda: run.gate(thresholds={"min_score": 1}), "`thresholds` is a list of dicts"),
    ):
        with pytest.raises(TrialbookError, match=why):
            call()


def test_an_audit_takes_labels_for_two_runs_and_gates(book, shop):
    main = book.submit(shop, saying(), candidate="main")
    run = book.submit(shop, saying(), candidate="change")
    audit = run.audit(20, baseline=main, reviewer="Expert")
    assert "/console/expert#" in audit.link
    assert run.gate(min_audited_score=0.9).verdict == "inconclusive"
    for outcome, baseline in (("pass", False), ("fail", True)):
        labels = ({"case": key, "rubric": "says-yes", "outcome": outcome} for key in audit.cases)
        audit.add_labels(labels, made_by="human", source="Script", baseline=baseline)
    assert (audit.estimate, audit.interval, audit.difference.verdict) == (1, [1, 1], "better")
    assert audit.rubrics["says-yes"].labelled == 20
    assert "Your experts would say 1.000" in str(run.audits()[0])
    assert run.gate(min_audited_score=0.9)
