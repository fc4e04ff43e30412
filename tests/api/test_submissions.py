import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import Api, case, cases, new_key, results
from tests.support.data import public_data


@pytest.fixture
def version(project):
    return project.version(cases(3))


def new_run(responses, **more):
    return {"candidate": {"name": "app"}, "results": results(responses), **more}


def locations(problem):
    return [(cause["location"], cause["code"]) for cause in problem["errors"]]


def test_batches_fill_a_trial_and_completion_queues_its_evaluation(api, version):
    first = version.submit(["yes"])
    assert first["trial"]["state"] == "open"
    assert first["trial"]["evaluation"] is None
    assert first["trial"]["counts"] == {"expected": 3, "submitted": 1, "failed": 0, "missing": 2}

    second = api.post(first["links"]["results"], {"results": results(["yes", "no", OSError("x")])})
    assert (second["accepted"], second["unchanged"]) == (2, 1)
    assert second["trial"]["counts"] == {"expected": 3, "submitted": 3, "failed": 1, "missing": 0}
    assert api.get(first["links"]["run"])["summary"]["counts"]["pending"] == 2

    assert api.post(first["links"]["complete"])["trial"]["state"] == "completed"
    evaluation = api.wait(first["trial"]["id"])["evaluation"]
    assert evaluation["state"] == "completed"
    assert evaluation["progress"] == {"total": 2, "judged": 2, "errors": 0, "pending": 0}
    summary = api.get(first["links"]["run"])["summary"]
    assert (summary["score"], summary["complete"]) == (0.5, False)
    assert summary["bounds"] == pytest.approx([1 / 3, 2 / 3])


def test_a_refused_first_batch_locates_every_row_and_creates_nothing(api, version):
    ids = [item["case_id"] for item in api.all(f"{version.path}/manifest")]
    rows = [
        {"case_id": ids[0]},
        {"case_key": "nope"},
        {"case_key": "c000"},
        {"case_id": "c001"},
        {"case_id": ids[1], "case_key": "c002"},
    ]
    body = new_run([]) | {"results": [row | {"response": "yes"} for row in rows]}
    assert locations(api.refused(422, "POST", f"{version.path}/runs", body)) == [
        ("results[1].case_key", "unknown_case"),
        ("results[2].case_key", "duplicate_case"),
        ("results[3].case_id", "unknown_case"),
        ("results[4].case_id", "case_mismatch"),
    ]
    api.refused(422, "POST", f"{version.path}/runs", new_run([]))
    api.refused(409, "POST", f"{version.path}/runs", new_run(["yes"], complete=True))
    assert api.all(f"{version.path}/runs") == []


def test_a_result_needs_a_case_and_exactly_one_of_response_and_failure(api, version):
    rows = [
        {"case_key": "c000"},
        {"case_key": "c001", "response": None, "failure": {"message": "x"}},
        {"response": "yes"},
        {"case_key": "c002", "response": "yes", "latency": 3},
    ]
    problem = api.refused(422, "POST", f"{version.path}/runs", new_run([]) | {"results": rows})
    wanted = ["results[0]", "results[1]", "results[2]", "results[3].latency"]
    assert [location for location, _ in locations(problem)] == wanted


def test_an_id_of_another_version_is_refused_with_that_versions_name(api, project, version):
    old_id = api.all(f"{version.path}/manifest")[0]["case_id"]
    newer = project.version([case("c000", reference="edited")])
    body = new_run([]) | {"results": [{"case_id": old_id, "response": "yes"}]}
    problem = api.refused(422, "POST", f"{newer.path}/runs", body)
    assert problem["code"] == "case_of_other_version"
    assert f"{project.key}/main@1 ({version.id})" in problem["detail"]


@pytest.mark.parametrize(
    ("first", "other"), [("yes", "no"), (1, True), (1, 1.0), (None, OSError())]
)
def test_a_different_result_is_a_conflict_and_its_batch_is_refused_whole(
    api, version, first, other
):
    links = version.submit([first])["links"]
    problem = api.refused(409, "POST", links["results"], {"results": results([other, "yes"])})
    assert locations(problem) == [("results[0]", "result_conflict")]
    assert api.get(links["trial"])["counts"]["submitted"] == 1
    assert "response" not in api.get(f"{links['results']}/c001")


def test_completing_needs_every_case_or_allow_partial_and_then_freezes(api, version):
    links = version.submit(["yes"])["links"]
    problem = api.refused(409, "POST", links["complete"])
    assert "2 of 3 Cases have no result (first: c001)" in problem["detail"]
    api.post(links["complete"], {"allow_partial": True})
    assert api.post(links["complete"])["trial"]["counts"]["missing"] == 2
    problem = api.refused(409, "POST", links["results"], {"results": results({"c001": "yes"})})
    assert problem["code"] == "trial_completed"


def test_a_correction_trial_stays_beside_the_old_one_and_never_counts(api, version):
    run = version.run(["no"] * 3, planned_trials=2)
    path, old = f"/v1/runs/{run['id']}", run["trials"][0]["id"]
    batch = {"results": results(["yes"] * 3), "complete": True}
    api.refused(422, "POST", f"{path}/trials", batch | {"corrects": "trial_unknown"})
    correction = api.post(f"{path}/trials", batch | {"corrects": old})["trial"]
    second = api.post(f"{path}/trials", batch)["trial"]
    third = api.post(f"{path}/trials", batch)["trial"]
    assert [api.wait(t["id"])["counted"] for t in (correction, second, third)] == [
        False,
        True,
        False,
    ]
    assert api.get(path)["summary"]["score"] == 0.5
    assert api.get(f"/v1/trials/{old}/results/c000")["response"] == "no"


ODD_VALUES = [
    *("0", "false", '""', "[]", "null", "{}", "1.0", "-1e-78", '"  a\\n\\tb  "', '"a\\u0000b"'),
    *("123456789012345678901234567890", '{"z":1,"a":{"y":2,"b":3},"\\u0000":0}', '"\\u2028🦉"'),
    "[" * 100 + "]" * 100,
]


def read_back(api, project, documents):
    version = project.version(cases(len(documents)))
    rows = b",".join(b'{"case_key":"c%03d","response":%s}' % row for row in enumerate(documents))
    body = b'{"candidate":{"name":"app"},"complete":true,"results":[%s]}' % rows
    receipt = api.post(f"{version.path}/runs", content=body)
    assert api.wait(receipt["trial"]["id"])["evaluation"]["state"] == "completed"
    for index, document in enumerate(documents):
        detail = api.get(f"{receipt['links']['results']}/c{index:03}")
        # As JSON text, which tells 1 from 1.0 and from true, and keeps the order of keys.
        assert json.dumps(detail["response"]) == json.dumps(json.loads(document))
        assert "failure" not in detail


def test_a_response_reads_back_as_it_was_sent(api, project):
    read_back(api, project, [value.encode() for value in ODD_VALUES])


def test_every_valid_document_of_the_json_test_suite_reads_back(api, project):
    documents = [path.read_bytes() for path in sorted(public_data("json-test-suite").glob("y_*"))]
    assert len(documents) == 95
    read_back(api, project, documents)


@pytest.mark.parametrize(
    ("value", "code", "place"),
    [
        ('"\\ud83e"', "invalid_json", "line 1 column"),
        ("NaN", "invalid_json", "line 1 column"),
        ('{"a":[1e999]}', "number_out_of_range", "results[0].response.a[0]"),
        ("[" * 110 + "]" * 110, "limit_exceeded", "NESTING"),
        ("[" * 100_000, "limit_exceeded", "NESTING"),
    ],
    ids=["surrogate", "nan", "overflow", "deep", "deeper"],
)
def test_a_value_that_could_not_be_read_back_is_refused(api, version, value, code, place):
    body = f'{{"candidate":{{"name":"app"}},"results":[{{"case_key":"c000","response":{value}}}]}}'
    problem = api.refused(422, "POST", f"{version.path}/runs", content=body)
    assert problem["code"] == code
    assert place in json.dumps(problem)


def test_measurements_and_the_trajectory_are_kept(api, version):
    sent = {
        "response": "yes",
        "trajectory": [{"role": "assistant", "content": None}],
        "latency_ms": 12.5,
        "cost": 0.25,
    }
    row = sent | {"case_key": "c000", "usage": {"input_tokens": 3, "output_tokens": 4}}
    trial = version.run([], results=[row])["trials"][0]
    assert api.get(f"/v1/trials/{trial['id']}/results/c000").items() >= sent.items()
    measured = trial["measurements"]
    assert (measured["latency_ms_p50"], measured["cost"], measured["tokens"]) == (12.5, 0.25, 7)


class TestIdempotency:
    def test_a_key_is_required_with_results(self, api, version):
        problem = api.refused(400, "POST", f"{version.path}/runs", new_run(["yes"]), key=False)
        assert problem["code"] == "idempotency_key_required"

    def test_the_same_request_replays_however_it_is_spaced(self, api, version):
        path, body, key = f"{version.path}/runs", new_run(["yes"]), new_key()
        first = api.send("POST", path, body, key)
        again = api.send("POST", path, key=key, content=json.dumps(body, indent=2, sort_keys=True))
        assert (again.status_code, again.content) == (201, first.content)
        assert again.headers["Idempotent-Replayed"] == "true"
        assert "Idempotent-Replayed" not in first.headers

    def test_another_request_may_not_use_the_key(self, api, project, version):
        path, key = f"{version.path}/runs", new_key()
        api.post(path, new_run(["yes"]), key=key)
        assert api.refused(422, "POST", path, new_run(["no"]), key=key)["code"].endswith("reused")
        api.refused(422, "POST", f"{project.path}/benchmarks", {"key": "other"}, key=key)

    def test_a_refused_request_keeps_its_key(self, api, version):
        path, key = f"{version.path}/runs", new_key()
        api.refused(422, "POST", path, new_run({"nope": "yes"}), key=key)
        assert api.send("POST", path, new_run(["yes"]), key).status_code == 201

    def test_keys_are_per_project(self, api, project):
        for each in (project, type(project)(api)):
            answer = api.send("POST", f"{each.path}/benchmarks", {"key": "other"}, "one-key")
            assert (answer.json()["project"], answer.status_code) == (each.key, 201)

    def test_a_tokens_secret_is_never_stored(self, api, project, server):
        path, body = f"{project.path}/tokens", {"name": "ci", "role": "viewer"}
        first, again = (api.post(path, body, key="token") for _ in range(2))
        assert again == first | {"token": None}
        stored = server.sql("SELECT answer FROM idempotency_keys WHERE project = $1", project.key)
        assert not any(first["token"].encode() in row["answer"] for row in stored)

    def test_twenty_concurrent_twins_make_one_run(self, api, version):
        def send(_):
            return Api(api.url, api.token).send("POST", f"{version.path}/runs", new_run(["y"]), "k")

        with ThreadPoolExecutor(20) as pool:
            answers = list(pool.map(send, range(20)))
        assert {(answer.status_code, answer.content) for answer in answers} == {
            (201, answers[0].content)
        }
        assert sum("Idempotent-Replayed" in answer.headers for answer in answers) == 19
        assert len(api.all(f"{version.path}/runs")) == 1


def test_a_batch_that_races_completion_is_wholly_in_or_refused(api, project):
    version = project.version(cases(41))
    batch = {"results": results(["yes"] * 41)[1:]}
    with ThreadPoolExecutor(2) as pool:
        for _ in range(15):
            links = version.submit(["yes"])["links"]
            added = pool.submit(api.send, "POST", links["results"], batch)
            frozen = pool.submit(api.post, links["complete"], {"allow_partial": True}).result()
            expected = {201: 41, 409: 1}[added.result().status_code]
            assert frozen["trial"]["counts"]["submitted"] == expected
            assert api.wait(frozen["trial"]["id"])["evaluation"]["progress"]["judged"] == expected


def test_concurrent_batches_are_each_held_to_their_own_token(api, project):
    rows = results(["yes"] * 61)
    path = project.version(cases(61)).submit(["yes"])["links"]["results"]
    senders = [project.client("submitter"), project.client("viewer"), Api(api.url, "unknown")]

    def send(n):
        return senders[n % 3].send("POST", path, {"results": [rows[n + 1]]}).status_code

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(send, range(60))) == [201, 403, 401] * 20
    for token in api.all(f"{project.path}/tokens"):
        api.delete(f"{project.path}/tokens/{token['id']}")
    assert send(0) == 401


def test_concurrent_small_batches_each_get_their_own_answer(api, project):
    version = project.version(cases(61))
    rows = results(["yes"] * 61)
    links = version.submit(["yes"])["links"]
    requests = [(f"key-{n}", [rows[n]]) for n in range(1, 61)]
    requests[10:10] = [requests[9], ("other", results(["no"])), ("same", rows[:1])]
    with ThreadPoolExecutor(16) as pool:
        answers = list(
            pool.map(
                lambda r: api.send("POST", links["results"], {"results": r[1]}, r[0]), requests
            )
        )

    twin, other, same = (answers.pop(10) for _ in range(3))
    assert (twin.content, other.status_code, same.json()["unchanged"]) == (
        answers[9].content,
        409,
        1,
    )
    assert sorted(answer.json()["trial"]["counts"]["submitted"] for answer in answers) == [
        *range(2, 62)
    ]
    assert api.post(links["complete"])["trial"]["counts"]["missing"] == 0
