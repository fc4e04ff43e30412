"""The default limits, overload and runaway checks, against one process whose memory is watched."""

import asyncio
import http.client
import itertools
import json
import math
import re
import select
import sys
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import asyncpg
import httpx
import psutil
import pytest

from app.domain.checks.schemas import compile_schema, try_schema
from app.domain.checks.vetting import vet_pattern
from tests.support.api import SAYS_YES, Api, Project, case, cases, new_key, results
from tests.support.console import Visitor
from tests.support.processes import Process, eventually

pytestmark = [
    pytest.mark.faults,
    pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc"),
]

MIB = 2**20
JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=edge"
RUN = b'{"candidate":{"name":"a"},"results":[%s]}'
RESPONSE = RUN % b'{"case_key":"c000","response":%s}'
HEADER = b"id,response\n"


def processor_seconds(work):
    return min(timeit.repeat(work, timer=time.thread_time, number=1, repeat=5))


def slow_schema(number):
    return {"pattern": rf"[\w{number}]" * 1000}


@pytest.fixture(scope="module")
def schema_seconds():
    return processor_seconds(lambda: try_schema(json.dumps(slow_schema(0))))


@pytest.fixture(scope="module")
def check_seconds(schema_seconds):
    """It grows on a slow machine, so that no single slow item is stopped as a runaway."""
    return max(0.1, 25 * schema_seconds)


@pytest.fixture(scope="module")
def too_many(check_seconds):
    """How many items of so many seconds each take thrice a request's limit on this machine."""
    return lambda seconds: math.ceil(3 * 5 * check_seconds / seconds)


@pytest.fixture(scope="module")
def process(new_store, tmp_path_factory, check_seconds):
    settings = {"database_connections": 2, "check_seconds": check_seconds, **new_store()}
    process = Process(tmp_path_factory.mktemp("limits"), "serve", **settings)
    try:
        yield process.ready()
    finally:
        process.stop()


@pytest.fixture(autouse=True)
def _within_the_memory_cap(process):
    yield
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 512 * 1024
    assert '"request failed"' not in process.log.read_text()


@pytest.fixture
def api(process):
    return process.admin


@pytest.fixture(scope="module")
def version(process):
    return Project(process.admin).version(cases(1))


@pytest.fixture(scope="module")
def post(process, version):
    """Posts bytes to one of the doors that a body can come in by."""
    api, visitor = process.admin, Visitor(process.url, process.admin.token)
    project = f"/v1/projects/{version.document['project']}"
    doors = {
        "runs": (api.http, f"{version.path}/runs", JSON),
        "cases": (api.http, f"{project}/cases", JSON),
        "versions": (api.http, f"{project}/benchmarks/main/versions", JSON),
        "import": (api.http, f"{version.path}/imports", MULTIPART),
        "case import": (api.http, f"{project}/case-imports", MULTIPART),
        "console import": (visitor.http, f"/console/versions/{version.id}/import", MULTIPART),
        "console form": (visitor.http, f"/console{project[3:]}/approvals", FORM),
        "no token": (Api(process.url, None).http, f"{version.path}/runs", JSON),
    }
    fields = {"import": {"candidate": "a"}, "console import": {"candidate": "a"} | visitor.guard()}

    def post(door, content, chunked=False):
        client, path, media = doors[door]
        if media == MULTIPART and isinstance(content, bytes):
            content = multipart(content, fields.get(door, {}))
        headers = {"Content-Type": media, "Idempotency-Key": new_key()}
        response = client.post(path, content=[content] if chunked else content, headers=headers)
        assert ("content-length" in response.request.headers) == (
            isinstance(content, bytes) and not chunked
        )
        return response

    return post


def multipart(file, fields):
    part = b'--edge\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
    parts = [part % (name.encode(), b"", value.encode()) for name, value in fields.items()]
    return b"".join([*parts, part % (b"file", b'; filename="f"', file), b"--edge--"])


def fields(count):
    return b",".join(b'"%d":0' % number for number in range(count))


def refusal(response):
    """The status, and the limit that it names."""
    named = re.search(r"TRIALBOOK_(?:LIMITS__)?(\w+)", response.text)
    return response.status_code, named and named[1].lower()


def keys(count):
    return json.dumps({"cases": [f"c{number}" for number in range(count)]}).encode()


PAST_A_LIMIT = [
    ("runs", 413, "body_bytes", lambda: b" " * (32 * MIB + 1)),
    ("import", 413, "import_bytes", lambda: b"a" * (10 * MIB + 1)),
    ("console import", 413, "import_bytes", lambda: b"a" * (10 * MIB + 1)),
    ("console form", 413, "form_bytes", lambda: b"a=" + b"%41" * MIB),
    ("runs", 422, "request_items", lambda: RUN % (b"{}," * 10_000 + b"{}")),
    ("runs", 422, "json_values", lambda: RESPONSE % (b"[" + b"0," * 2_000_000 + b"0]")),
    ("import", 422, "json_values", lambda: b'{"id":[' + b"0," * 2_000_000 + b"0]}"),
    ("runs", 422, "nesting", lambda: RESPONSE % (b"[" * 105 + b"]" * 105)),
    ("console import", 422, "nesting", lambda: b'{"id":' + b"[" * 10**6),
    ("import", 422, "import_lines", lambda: HEADER + b"\n" * 10_000_000),
    ("console import", 422, "import_lines", lambda: HEADER + b",\r\n" * 3_000_000),
    ("versions", 422, "version_cases", lambda: keys(200_001)),
    ("runs", 422, "run_trials", lambda: (RESPONSE % b"1")[:-1] + b',"planned_trials":101}'),
]


@pytest.mark.parametrize("chunked", [False, True], ids=["declared", "chunked"])
@pytest.mark.parametrize(("door", "status", "limit", "body"), PAST_A_LIMIT)
def test_a_body_past_a_limit_is_refused_by_its_name(post, door, status, limit, body, chunked):
    assert refusal(post(door, body(), chunked)) == (status, limit)


def test_too_many_pairs_and_columns_are_refused_by_name(api, project, version):
    rubrics = [{"key": f"r{n}", "policy": "p", "criterion": "Is kind."} for n in range(1000)]
    project.publish("cases", cases(2001))
    project.publish("policies", [{"key": "p", "statement": "Be kind."}])
    project.publish("rubrics", rubrics)
    pairs = api.send("POST", f"{project.path}/benchmarks/main/versions", {})
    columns = api.send("GET", f"{version.path}/matrix", params={"runs": [*map(str, range(21))]})
    assert [refusal(pairs), refusal(columns)] == [(422, "version_pairs"), (422, "matrix_columns")]


@pytest.mark.parametrize(
    ("door", "status", "limit", "mebibytes"),
    [
        ("runs", 413, "body_bytes", 32),
        ("import", 413, "import_bytes", 10),
        ("console import", 413, "import_bytes", 10),
        ("console form", 413, "form_bytes", 2),
        ("no token", 401, None, 0),
    ],
)
def test_an_endless_body_is_cut_off(post, door, status, limit, mebibytes):
    def endless():
        # The server discards 64 MiB after its answer, and the sockets hold some more.
        for _ in range(mebibytes + 64 + 48):
            yield b" " * MIB
        pytest.fail("the server is still reading")

    assert refusal(post(door, endless())) == (status, limit)


FACETS = b'{"cases":[{"key":"a","content":{"input":1},"facets":{"dimensions":{%s}}}]}'
COSTLY = {
    "1.9 million fields": ("runs", lambda: RUN % b"{%s}" % fields(1_900_000), "JSON_VALUES"),
    "unknown fields": ("runs", lambda: RUN % b"{%s}" % fields(900_000), "no such field"),
    "unknown fields in each row": (
        "runs",
        lambda: RUN % b",".join([b"{%s}" % fields(98)] * 10_000),
        "results[9999].0",
    ),
    "faults in a mapping": ("cases", lambda: FACETS % fields(900_000), "dimensions.0"),
    "objects": ("runs", lambda: RUN % (b"{}," * 11_000_000), "JSON_VALUES"),
    "arrays": ("runs", lambda: RUN % (b"[]," * 11_000_000), "JSON_VALUES"),
    "brackets": ("runs", lambda: b"[" * 32 * MIB, "JSON_VALUES"),
    "an integer": ("runs", lambda: RESPONSE % (b"9" * 31 * MIB), "4,300 digits"),
    "a field's name": ("runs", lambda: RUN % b'{"%s":0}' % (b"a" * 8 * MIB), "no such field"),
    "columns": ("import", lambda: HEADER[:-1] + b",a" * 2_000_000, "1,000 columns"),
    "rows": ("case import", lambda: b"input\n" + b"a\n" * 1_000_000, "VERSION_CASES"),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_body_within_the_byte_limit_is_refused_in_little_memory(post, name):
    door, body, words = COSTLY[name]
    response = post(door, body())
    assert response.status_code == 422
    assert words in response.text
    assert len(response.content) < 2 * MIB


def test_many_of_the_largest_bodies_at_once_stay_within_the_cap(post):
    # Together they are larger than the cap.
    body = (RESPONSE % b"1").ljust(32 * MIB)
    with ThreadPoolExecutor(17) as pool:
        answers = pool.map(lambda _: post("runs", body).status_code, range(17))
    assert list(answers) == [201] * 17


def new_run(name):
    return {"candidate": {"name": name}, "results": results([name])}


def assert_only_the_shed_are_absent_until_sent_again(api, version, statuses):
    """`statuses` are by name, of requests whose key was their name."""

    def stored():
        return sorted(run["candidate"]["name"] for run in api.all(f"{version.path}/runs"))

    assert stored() == sorted(name for name, status in statuses.items() if status == 201)
    for name in (name for name, status in statuses.items() if status != 201):
        api.post(f"{version.path}/runs", new_run(name), key=name)
    assert stored() == sorted(statuses)


def test_too_many_large_bodies_are_shed_and_small_ones_are_served(api, project):
    version, senders = project.version(cases(1)), {}
    for name in map(str, range(30)):
        body = json.dumps(new_run(name)).encode().ljust(300_000)
        headers = {"Content-Type": JSON, "Content-Length": len(body) + 1, "Idempotency-Key": name}
        senders[name] = http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=60)
        senders[name].request("POST", f"{version.path}/runs", body, {**api.http.headers, **headers})
    sockets = [sender.sock for sender in senders.values()]
    eventually(lambda: len(select.select(sockets, [], [], 0)[0]) == 3)
    assert project.publish("cases", [case("small")])["created"] == 1

    statuses = {}
    for name, sender in senders.items():
        sender.send(b" ")
        answer = sender.getresponse()
        statuses[name] = answer.status
        assert (answer.status, answer.getheader("Retry-After")) in ((201, None), (429, "1"))
        sender.close()
    assert list(statuses.values()).count(429) == 3
    assert_only_the_shed_are_absent_until_sent_again(api, version, statuses)
    api.post(f"{version.path}/runs", content=(RESPONSE % b"1").ljust(MIB))


def test_an_exhausted_pool_sheds_and_recovers(api, project, process):
    version, names = project.version(cases(1)), [*map(str, range(110))]

    async def send(name):
        # A client for each, since httpx's pool is slow with many requests.
        async with httpx.AsyncClient(headers=api.http.headers, timeout=60, verify=False) as client:
            url = f"{api.url}{version.path}/runs"
            return await client.post(url, json=new_run(name), headers={"Idempotency-Key": name})

    async def send_while_runs_are_locked():
        blocker = await asyncpg.connect(process.settings["database_url"])
        await blocker.execute("BEGIN; LOCK TABLE runs IN EXCLUSIVE MODE")
        requests = [asyncio.create_task(send(name)) for name in names]
        await asyncio.wait(requests, return_when=asyncio.FIRST_COMPLETED)
        await blocker.close()
        return await asyncio.gather(*requests)

    answers = asyncio.run(send_while_runs_are_locked())
    seen = {(answer.status_code, answer.headers.get("Retry-After")) for answer in answers}
    assert seen == {(201, None), (503, "1")}
    statuses = {name: answer.status_code for name, answer in zip(names, answers, strict=True)}
    assert_only_the_shed_are_absent_until_sent_again(api, version, statuses)


STALLS = "a" * 60 + "b"
FORKS = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
ENDLESS_SCHEMA = {"$defs": FORKS | {"60": {"type": "array"}}, "$ref": "#/$defs/0"}


def test_runaway_checks_end_in_errors_and_another_trial_is_evaluated(api, project):
    runaways = [
        {"key": "pattern", "check": {"type": "regex", "pattern": "^(a+)+$"}},
        {"key": "schema", "check": {"type": "json_schema", "schema": ENDLESS_SCHEMA}},
    ]
    stalling, sound = (
        project.version(cases(1), [*runaways, SAYS_YES]),
        Project(api).version(cases(1)),
    )
    trial = stalling.submit([STALLS], complete=True)["trial"]["id"]
    assert sound.run(["yes"])["summary"]["score"] == 1

    assert api.wait(trial)["evaluation"]["state"] == "completed_with_errors"
    (item,) = api.all(f"{stalling.path}/manifest")
    judgments = api.get(f"/v1/trials/{trial}/results/{item['case_id']}")["judgments"]
    outcomes = {judgment["rubric"]: judgment["outcome"] for judgment in judgments}
    assert outcomes == {"pattern": "judge_error", "schema": "judge_error", "says-yes": "fail"}


def publish_checks(project, checks):
    rubrics = [
        {"key": f"r{number}", "policy": "p", "criterion": "Is sound.", "check": check}
        for number, check in enumerate(checks)
    ]
    return project.api.send("POST", f"{project.path}/rubrics", {"rubrics": rubrics})


def has_loaded_the_schema_compiler(process):
    return any("jsonschema_rs" in mapped.path for mapped in process.memory_maps())


def test_many_slow_schemas_are_refused_and_are_not_compiled_by_the_api(
    project, process, too_many, schema_seconds
):
    schemas = map(slow_schema, range(too_many(schema_seconds)))
    response = publish_checks(project, [{"type": "json_schema", "schema": s} for s in schemas])
    assert refusal(response) == (422, "check_seconds")
    api_process = psutil.Process(process.popen.pid)
    assert any(map(has_loaded_the_schema_compiler, api_process.children()))
    assert not has_loaded_the_schema_compiler(api_process)


def test_many_slow_patterns_are_refused(project, too_many):
    # Each differs from the others, since the server remembers the patterns that it has vetted.
    patterns = (f"{'(a|b)' * 1900}{number}" for number in itertools.count())
    count = too_many(processor_seconds(lambda: vet_pattern(next(patterns))))
    checks = [{"type": "regex", "pattern": next(patterns)} for _ in range(count)]
    assert refusal(publish_checks(project, checks)) == (422, "check_seconds")


def test_an_unusable_schema_is_located_among_other_faults(project):
    checks = [{"type": "json_schema", "schema": s} for s in ({}, {"pattern": "("})]
    errors = publish_checks(project, [*checks, {"type": "length"}]).json()["errors"]
    assert [error["location"][:10] for error in errors] == ["rubrics[1]", "rubrics[2]"]
    assert "not a valid JSON Schema" in errors[0]["message"]


def test_cases_that_are_each_slow_to_hold_to_the_input_schema_are_refused(
    api, project, too_many, check_seconds
):
    # Each further fork doubles the time, until a Case takes a fair part of a check's limit.
    for first in reversed(range(60)):
        forks = {str(n): ENDLESS_SCHEMA["$defs"][str(n)] for n in range(first, 61)}
        schema = {"$defs": forks, "properties": {"input": {"not": {"$ref": f"#/$defs/{first}"}}}}
        seconds = processor_seconds(partial(compile_schema(schema).is_valid, {"input": "text"}))
        if seconds > check_seconds / 40:
            break
    project.publish("input_schemas", [{"schema": schema}])
    response = api.send("POST", f"{project.path}/cases", {"cases": cases(too_many(seconds))})
    assert refusal(response) == (422, "check_seconds")
