import hashlib
import json

import pytest

from tests.support.api import case, cases, new_key
from tests.support.data import ROOT, public_data

CSV = b"case_id,response\nc000,yes\nc001,no\nc002,yes\n"
EXAMPLE = ROOT / "examples" / "support-desk"


def upload(api, path, data, name="results.csv", key=None, **fields):
    return api.send("POST", path, key=key, files={"file": (name, data)}, data=fields)


def accepted(response, status=201):
    assert response.status_code == status, response.text
    return response.json()


def faults(response, status=422):
    assert response.headers["content-type"] == "application/problem+json", response.text
    return [(error["location"], error["code"]) for error in accepted(response, status)["errors"]]


def imported(version, data, **fields):
    return upload(version.api, f"{version.path}/imports", data, **{"candidate": "app"} | fields)


def runs(version):
    return version.api.all(f"{version.path}/runs")


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.fixture
def version(project):
    return project.version(cases(3))


def test_an_import_is_a_completed_run_that_records_its_file(api, version):
    candidate = {"name": "app", "metadata": {"seed": 1}}
    receipt = accepted(imported(version, CSV, candidate=json.dumps(candidate), revision="v2"))
    assert receipt["trial"]["state"] == "completed"
    api.wait(receipt["trial"]["id"])
    run = api.get(receipt["links"]["run"])
    assert run["summary"]["score"] == pytest.approx(2 / 3)
    assert (run["source"], run["candidate"]) == ("imported", candidate | {"revision": "v2"})
    assert run["mapping"] == {
        "file": "results.csv",
        "sha256": hashlib.sha256(CSV).hexdigest(),
        "format": "csv",
        "encoding": "utf-8",
        "id_column": "case_id",
        "response_column": "response",
    }


def test_json_values_read_back_as_sent(api, project):
    sent = [0, False, "", [], None, "a\0b", 123456789012345678901234567890, {"z": 1, "a": 1.0}]
    version = project.version(cases(len(sent)))
    ids = [item["case_id"] for item in api.all(f"{version.path}/manifest")]
    rows = [{"id": case_id, "response": value} for case_id, value in zip(ids, sent, strict=True)]
    path = accepted(imported(version, jsonl(rows)))["links"]["results"]
    assert json.dumps([api.get(f"{path}/{i}")["response"] for i in ids]) == json.dumps(sent)


def test_the_preview_counts_everything_and_the_import_refuses_it_whole(api, project):
    old_id = project.publish("cases", [case("c005", reference="old")])["items"][0]["id"]
    version = project.version(cases(6))
    data = (
        "id,response,error,model\nc000,yes,,a\nc001,,Timeout,a\nc002,,,a\nc000,no,,b\n"
        f"nope,yes,,a\n{old_id},yes,,a\n,yes,,a\nc\0,yes,,a\n"
    )
    preview = accepted(upload(api, f"{version.path}/imports/preview", data, key=False), 200)
    tallies = {k: v["examples"] for k, v in preview.items() if isinstance(v, dict) and "count" in v}
    assert tallies == {
        "expected": ["c000", "c001", "c002", "c003", "c004"],
        "supplied": ["c000", "c001", "c002"],
        "missing": ["c003", "c004", "c005"],
        "failed": ["c001"],
        "blank": ["c002"],
        "blank_ids": ["row 8"],
        "duplicate": ["c000"],
        "unknown": ["nope"],
        "other_version": [old_id],
    }
    assert (preview["importable"], preview["expected"]["count"]) == (False, 6)
    assert preview["several_candidates"] == ["The column 'model' has 'a', 'b'."]
    assert preview["sample"][1]["failure"] == {"message": "Timeout"}
    refused = imported(version, data, allow_partial="true")
    assert faults(refused) == [
        ("row 5", "several_candidates"),
        ("row 5", "duplicate_case"),
        ("row 6", "unknown_case"),
        ("row 7", "case_of_other_version"),
        ("row 8", "blank_id"),
        ("row 9", "string_pattern_mismatch"),
    ]
    assert refused.json()["errors"] == preview["errors"]
    assert preview["errors"][1]["message"].startswith("Case 'c000': It is in row 2 too.")
    assert runs(version) == []


def test_missing_cases_need_allow_partial(api, version):
    data = b"id,response\nc000,yes"
    for allow in (False, True):
        preview = upload(api, f"{version.path}/imports/preview", data, allow_partial=allow)
        assert accepted(preview, 200)["importable"] is allow
    assert imported(version, data).status_code == 409
    assert runs(version) == []
    assert (
        accepted(imported(version, data, allow_partial="true"))["trial"]["counts"]["missing"] == 2
    )


def test_an_ambiguous_column_is_asked_for_by_name(version):
    data = b"id,response,output\nc000,1,2\nc001,1,2\nc002,1,2"
    assert faults(imported(version, data)) == [("response_column", "ambiguous_column")]
    accepted(imported(version, data, response_column="output", id_column=""))


def test_a_retry_with_a_new_boundary_replays(version):
    key = new_key()
    first, again = imported(version, CSV, key=key), imported(version, CSV, key=key)
    assert first.request.headers["content-type"] != again.request.headers["content-type"]
    assert (accepted(again), again.headers["idempotent-replayed"]) == (accepted(first), "true")
    assert imported(version, CSV.replace(b"no", b"ok"), key=key).status_code == 422
    assert imported(version, CSV, key=key, candidate="other").status_code == 422
    assert imported(version, CSV, key=False).status_code == 400
    assert len(runs(version)) == 1


@pytest.mark.parametrize(
    ("fields", "location"),
    [
        ({"respose_column": "a"}, "respose_column"),
        ({"candidate": ""}, "candidate"),
        ({"candidate": ["a", "b"]}, "candidate"),
        ({"candidate": "a\0b"}, "candidate.name"),
        ({"candidate": "{oops"}, "candidate"),
        ({"candidate": '{"name": "a", "revision": "1"}', "revision": "2"}, "revision"),
        ({"allow_partial": "perhaps"}, "allow_partial"),
        ({"planned_trials": "0"}, "planned_trials"),
    ],
)
def test_a_bad_field_is_named(version, fields, location):
    assert faults(imported(version, CSV, **fields))[0][0] == location


def test_a_malformed_form_is_a_problem_document(api, version):
    path, form = f"{version.path}/imports", {"Content-Type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + CSV
    for body in (b"", part, b"--b\r\nnot a header\r\n--b--", b"--b\r\nNo: name\r\n\r\n\r\n--b--"):
        assert api.refused(400, "POST", path, content=body, headers=form)["code"] == "invalid_form"
    assert api.refused(400, "POST", path, {"candidate": "app"})["code"] == "invalid_form"
    as_text = {"file": (None, "results.csv"), "candidate": (None, "app")}
    assert faults(api.send("POST", path, files=as_text)) == [("file", "missing")]


def test_the_limit_is_on_the_file_to_the_byte(version):
    data = CSV.rstrip().ljust(10 * 2**20, b"s")
    accepted(imported(version, data))
    for extra in (1, 2**20):
        assert "IMPORT_BYTES" in accepted(imported(version, data + b"s" * extra), 413)["detail"]


def test_a_file_may_have_more_rows_than_a_request(api, project):
    data = "id,input,response\n" + "".join(f"k{n},q,yes\n" for n in range(10_001))
    published = upload(api, f"{project.path}/case-imports", data, ignore_columns="response")
    assert accepted(published)["created"] == 10_001
    assert (
        accepted(imported(project.version(cases(1)), data, allow_partial=1))["accepted"] == 10_001
    )


def test_roles_are_needed(project, version):
    viewer, submitter = project.client("viewer"), project.client("submitter")
    assert upload(viewer, f"{version.path}/imports", CSV, candidate="a").status_code == 403
    assert upload(submitter, f"{project.path}/case-imports", CSV).status_code == 403
    accepted(upload(submitter, f"{version.path}/imports", CSV, candidate="a"))


def test_the_example_files_import_as_they_are(api, project):
    data = (EXAMPLE / "cases.jsonl").read_bytes()
    accepted(upload(api, f"{project.path}/case-imports", data))
    sent = [json.loads(line) for line in data.splitlines()]
    assert project.publish("cases", sent)["unchanged"] == len(sent)
    receipt = accepted(
        imported(project.version(sent), (EXAMPLE / "assistant-v1.jsonl").read_bytes())
    )
    assert receipt["accepted"] == len(sent)


def test_cases_are_previewed_then_imported_whole(api, project):
    path, data = f"{project.path}/case-imports", "id,q,lang,tier\na,Why\0?,de,1\nb,How?,en,2\n"
    fields = {"input_column": "q", "dimension_columns": ["lang", "tier"]}
    preview = accepted(upload(api, f"{path}/preview", data, **fields), 200)
    assert (preview["importable"], preview["created"]) == (True, 2)
    refused = upload(api, path, data + "a,Again?,en,1\nc,,en,1\n", **fields)
    assert faults(refused) == [("row 4", "duplicate_key"), ("row 5", "no_input")]
    assert api.all(f"{project.path}/cases") == []
    accepted(upload(api, path, data, "cases.csv", **fields))
    stored = api.get(f"{project.path}/cases/a")
    assert stored["content"] == {"input": "Why\0?"}
    assert stored["facets"]["dimensions"] == {"lang": ["de"], "tier": ["1"]}
    assert stored["provenance"]["origin"]["file"] == "cases.csv"


def test_banking77_loads_as_3080_cases_with_stable_keys(api, project):
    data = (public_data("banking77") / "test.csv").read_bytes()
    path = f"{project.path}/case-imports"
    first = accepted(upload(api, path, data, reference_column="category"))
    assert first["created"] == 3080
    stored = api.get(f"{project.path}/cases/{first['items'][0]['key']}")
    assert (stored["content"]["input"], stored["reference"]) == (
        "How do I locate my card?",
        "card_arrival",
    )
    assert accepted(upload(api, path, data, reference_column="category"))["unchanged"] == 3080


@pytest.mark.parametrize("format_", ["jsonl", "csv"])
def test_an_export_imports_as_it_is(api, project, format_):
    version = project.version(cases(5))
    run = version.run({"c001": "-5, yes", "c002": RuntimeError("=Down"), "c003": "", "c004": "'a"})
    exported = api.send("GET", f"/v1/runs/{run['id']}/export", params={"format": format_}).content
    receipt = accepted(imported(version, exported, allow_partial="true"))
    assert api.wait(receipt["trial"]["id"])["counts"] == run["trials"][0]["counts"]
    for key in ("c001", "c002", "c003", "c004"):
        first, again = (
            api.get(f"/v1/trials/{trial['id']}/results/{key}")
            for trial in (run["trials"][0], receipt["trial"])
        )
        assert all(first.get(name) == again.get(name) for name in ("response", "failure"))


@pytest.mark.parametrize(("row", "code"), [(b",yes\n", "blank_id"), (b"x,yes\n", "unknown_case")])
def test_an_import_stops_reading_at_the_faults_it_can_report(api, version, row, code):
    data = b"case_id,response\n" + row * 1500
    # Reading on would meet the open quote, and refuse the file for that alone.
    refused = faults(imported(version, data + b'c000,"open\n'))
    assert refused == [(f"row {row}", code) for row in range(2, 1002)]
    assert runs(version) == []
    preview = accepted(upload(api, f"{version.path}/imports/preview", data + b"c000,yes\n"), 200)
    assert preview["supplied"]["count"] == 1


def test_an_import_of_cases_stops_reading_at_the_faults_it_can_report(api, project):
    data = b"key,input\n" + b"a,\n" * 1500 + b'b,"open\n'
    refused = faults(upload(api, f"{project.path}/case-imports", data))
    assert refused == [(f"row {row}", "no_input") for row in range(2, 1002)]


def test_a_fault_gives_the_spreadsheets_row_and_the_case(version):
    long = '"one\n\ntwo\nthree"'
    data = f"Results\n\nid,response,cost\nc000,{long},\n\nc001,{long},free\nc000,{long},\n"
    errors = accepted(imported(version, data), 422)["errors"]
    assert [(error["location"], error["message"][:33]) for error in errors] == [
        ("row 6", "Case 'c001': 'cost' has 'free'. W"),
        ("row 7", "Case 'c000': It is in row 4 too. "),
    ]


def test_files_add_parts_and_trials_to_one_run(api, version):
    first, rest = "id,response\nc000,yes\n", "id,response\nc000,yes\nc001,no\nc002,no\n"
    receipt = accepted(imported(version, first, planned_trials=2, more_parts="true"))
    run = receipt["run"]["id"]
    assert receipt["trial"]["state"] == "open"

    path, second = f"{version.path}/imports/preview", "id,response\nc001,no\n"
    assert accepted(upload(api, path, second, run=run), 200)["missing"]["examples"] == ["c002"]
    changed = imported(version, rest.replace("yes", "no"), run=run)
    assert faults(changed) == [("row 2", "result_conflict")]
    receipt = accepted(imported(version, rest, run=run, more_parts="true"))
    assert (receipt["accepted"], receipt["trial"]["state"]) == (2, "completed")

    assert accepted(imported(version, rest, run=run, trial=1), 409)["code"] == "trial_not_awaited"
    api.wait(receipt["trial"]["id"])
    api.wait(accepted(imported(version, CSV, run=run, trial=2))["trial"]["id"])
    assert accepted(imported(version, CSV, run=run), 409)["code"] == "trial_not_awaited"
    (stored,) = runs(version)
    assert stored["summary"]["score"] == pytest.approx(1 / 2)


def test_a_file_is_not_added_to_the_wrong_run(project, version):
    run = accepted(imported(version, CSV, revision="v1", planned_trials=2))["run"]["id"]
    for other in ({"candidate": "other"}, {"revision": "v2"}):
        refused = imported(version, CSV, run=run, **other)
        assert faults(refused) == [("run", "run_of_other_candidate")]
    later = project.version(cases(4))
    assert faults(imported(later, CSV, run=run)) == [("run", "run_of_other_version")]
    assert faults(imported(version, CSV, trial=2)) == [("run", "missing")]
    assert [len(run["trials"]) for run in runs(version)] == [1]


def test_a_later_trial_is_read_from_the_same_column(api, version):
    data = "id,output,final\nc000,draft,yes\nc001,draft,yes\nc002,draft,yes\n"
    run = accepted(imported(version, data, planned_trials=2, response_column="final"))["run"]["id"]
    path = accepted(imported(version, data, run=run))["links"]["results"]
    assert api.get(f"{path}/c000")["response"] == "yes"
