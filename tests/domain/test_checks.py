import json
import socket

import pytest
from pydantic import TypeAdapter, ValidationError

from app.domain.checks.findings import Evidence, Subject, Undecidable, compile_check
from app.domain.checks.models import Check, needs_case, needs_trajectory
from tests.support.data import public_data

CHECK = TypeAdapter(Check)


def finding(spec, response=None, *, case=None, trajectory=None, **measurements):
    check = CHECK.validate_python(spec)
    stored = check.model_dump_json(exclude_defaults=True)
    for text in (stored, check.model_dump_json()):
        assert CHECK.validate_json(text) == check
    parts = (json.dumps(part).encode() for part in (case, response, trajectory))
    try:
        return compile_check(json.loads(stored))(Evidence(Subject([0], *parts, **measurements)))
    except Undecidable as reason:
        return None, str(reason)


def met(spec, response=None, **rest):
    result = finding(spec, response, **rest)[0]
    opposite = finding(spec | {"negate": True}, response, **rest)[0]
    assert opposite is (None if result is None else not result)
    return result


@pytest.mark.parametrize(
    ("value", "response", "expected"),
    [
        ("Paris", " Paris\n", True),
        ("Paris", "paris", False),
        (None, None, True),
        (None, "null", False),
        (1, 1.0, True),
        (1, True, False),
        (0, False, False),
        (1, "1", False),
        ([{"a": 1}], [{"a": True}], False),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, True),
        ({"a": 1}, {"a": 1, "b": 2}, False),
        ([1, 2], [2, 1], False),
        (10**30, 10**30 + 1, False),
        (10**30, 1e30, True),
        ("a\0b", "a\0c", False),
    ],
)
def test_equals(value, response, expected):
    assert met({"type": "equals", "value": value}, response) is expected


@pytest.mark.parametrize(
    ("value", "response", "tolerance", "expected"),
    [
        ("1,234", 1234.0, 0, True),
        (1234.5, " $1,234.50 ", 0, True),
        (-5, "-$5", 0, True),
        (-5, "$-5", 0, True),
        (-5, "\u22125.", 0, True),
        (35, "3,5", 0, False),
        (3.5, "3,5", 0, False),
        (123, "0,123", 0, False),
        (1000, "1_000", 0, False),
        (2, "²", 0, False),
        (1, True, 0, False),
        (18, "18 eggs", 0, False),
        (0, "NaN", 1e300, False),
        (0, "", 0, False),
        (0.1, "0.1", 0, True),
        (1, 1.1, 0.1, True),
        (1, "1.1" + "0" * 100 + "1", 0.1, False),
        (10**30, str(10**30 + 1), 0, False),
        (-(10**40), str(-(10**40) - 1), 0.5, False),
        (1, "1e999999999", 0.5, False),
        (1, "1e" + "9" * 30, 0.5, False),
        (0, "1e-999999999", 0, False),
        (0, "1e-999999999", 0.5, True),
    ],
)
def test_number(value, response, tolerance, expected):
    assert met({"type": "number", "value": value, "tolerance": tolerance}, response) is expected


@pytest.mark.parametrize(
    ("spec", "response", "expected"),
    [
        ({"type": "contains", "value": "STRASSE", "ignore_case": True}, "die Straße", True),
        ({"type": "contains", "value": "straße"}, "die Straße", False),
        ({"type": "contains", "value": '"ü":true'}, {"ü": True}, True),
        ({"type": "contains", "value": 42}, "It is 42.", True),
        ({"type": "equals", "value": ["SS"], "ignore_case": True}, ["ß"], True),
        ({"type": "equals", "value": None, "select": "a.b[-1]"}, {"a": {"b": [None]}}, True),
        ({"type": "equals", "value": 2, "select": "a[?n > `1`].n | [0]"}, {"a": [{"n": 2}]}, True),
        ({"type": "equals", "value": 1, "extract": r"(\d)"}, "1 2", True),
        ({"type": "equals", "value": "2", "extract": r"\d", "last": True}, "1 2", True),
        ({"type": "equals", "value": "b", "extract": "A(.)", "ignore_case": True}, "aB", True),
        ({"type": "regex", "pattern": "(?<=a)b"}, "cab", True),
        ({"type": "regex", "pattern": "a{99999999}"}, "aaa", False),
        ({"type": "regex", "pattern": "^null$"}, None, True),
        ({"type": "length", "min": 2, "max": 2}, "🙂\0", True),
        ({"type": "length", "max": 0}, "a", False),
        ({"type": "length", "min": 1}, "", False),
        ({"type": "count", "pattern": "aa", "min": 2, "max": 2}, "aaaaa", True),
        ({"type": "count", "pattern": "a", "max": 0, "ignore_case": True}, "A", False),
    ],
)
def test_text_and_narrowing(spec, response, expected):
    assert met(spec, response) is expected


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize(
    "narrowing",
    [
        {"select": "b"},
        {"select": "a.b"},
        {"select": "a[0]"},
        {"select": "length(a)"},
        {"extract": "z"},
        {"extract": "(z)?a"},
    ],
)
def test_nothing_is_never_met(narrowing, negate):
    spec = {"type": "equals", "value": None, "negate": negate} | narrowing
    result, rationale = finding(spec, {"a": None})
    assert result is False
    assert "nothing" in rationale


@pytest.mark.parametrize(
    ("kind", "reference", "expected"),
    [
        ("equals", {"answer": None}, True),
        ("equals", {}, None),
        ("number", {"answer": "many"}, None),
        ("contains", {"answer": ""}, None),
        ("contains", {"answer": None}, None),
    ],
)
def test_value_from(kind, reference, expected):
    spec = {"type": kind, "value_from": "reference.answer"}
    assert met(spec, None, case={"reference": reference}) is expected


@pytest.mark.parametrize(
    ("schema", "response", "expected"),
    [
        ({"type": "object", "required": ["a"]}, {"a": 1}, True),
        ({"type": "object", "required": ["a"]}, ' {"a": 1}\n', True),
        ({"required": ["a"]}, '{"b": 1}', False),
        ({"required": ["a"]}, "Sorry, I cannot.", False),
        ({}, "not JSON", False),
        ({"type": "string"}, "prose", True),
        ({"type": "string"}, "12", True),
        ({"enum": ["yes", "no"]}, "yes", True),
        ({"type": "number"}, "NaN", False),
        ({"type": "integer"}, True, False),
        ({"maximum": 10**30}, 10**30 + 1, False),
        ({"$defs": {"n": {"type": "null"}}, "$ref": "#/$defs/n"}, None, True),
        ({"const": {"$ref": "elsewhere.json"}}, {"$ref": "elsewhere.json"}, True),
        ({"pattern": r"^\p{L}{2,40}$"}, "ü", False),
        (False, 1, False),
    ],
)
def test_json_schema(schema, response, expected):
    assert met({"type": "json_schema", "schema": schema}, response) is expected


ARGUMENTS = {"order": {"id": 7, "rush": True}, "note": "x"}
FUNCTION = {"name": "refund", "arguments": json.dumps(ARGUMENTS)}
TOOL_USE = {"type": "tool_use", "name": "refund", "input": ARGUMENTS}


@pytest.mark.parametrize(
    "trajectory",
    [
        [{"name": "refund", "arguments": ARGUMENTS}],
        [{"name": "refund", "arguments": "{"}, FUNCTION],
        {"steps": [{"tool": "refund", "args": ARGUMENTS}]},
        [{"role": "assistant", "tool_calls": [{"type": "function", "function": FUNCTION}]}],
        [{"role": "assistant", "name": "agent", "function_call": FUNCTION}],
        [{"type": "function_call", **FUNCTION}],
        [{"role": "assistant", "content": [{"type": "text", "text": "Hm"}, TOOL_USE]}],
    ],
)
def test_tool_call_shapes(trajectory):
    def called(**fields):
        return met({"type": "tool_call", "name": "refund"} | fields, trajectory=trajectory)

    assert called() is True
    assert called(arguments={"order": {"id": 7}}) is True
    assert called(arguments={"order": {"rush": 1}}) is False
    assert called(name="agent") is False


@pytest.mark.parametrize(
    ("trajectory", "expected"),
    [
        ([], False),
        ([{"role": "user", "name": "refund", "content": "refund"}], False),
        ([{"role": "tool", "name": "refund", "content": [FUNCTION]}], False),
        ([{"role": "user", "content": [{"type": "tool_result", "content": [TOOL_USE]}]}], False),
        ([{"type": "thought", "text": "Hm"}, {"role": "assistant", "tool_calls": []}], False),
        ([{"name": "refund"}], True),
        (None, None),
        ("called refund", None),
        ([{"did": "refund"}], None),
    ],
)
def test_what_counts_as_a_call(trajectory, expected):
    assert met({"type": "tool_call", "name": "refund"}, trajectory=trajectory) is expected


@pytest.mark.parametrize("metric", ["latency_ms", "cost", "tokens"])
@pytest.mark.parametrize(("amount", "expected"), [(0, True), (5, True), (6, False), (None, None)])
def test_limit(metric, amount, expected):
    assert met({"type": "limit", "metric": metric, "max": 5}, **{metric: amount}) is expected


@pytest.mark.parametrize(
    "spec",
    [
        {"type": "equals", "value": "\0" * 9999},
        {"type": "number", "value": "9" * 9999},
        {"type": "json_schema", "schema": {"type": "string", "maxLength": 1}},
    ],
)
def test_a_rationale_is_one_short_line(spec):
    for response in ("\0\n" * 9999, "1" * 9999, {"a": "\0" * 9999}):
        rationale = finding(spec, response)[1]
        assert rationale.isprintable()
        assert len(rationale) < 300


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"type": "equals"}, "give value"),
        ({"type": "equals", "value": None, "value_from": "key"}, "not both"),
        ({"type": "equals", "value": 1, "last": True}, "add extract"),
        ({"type": "number", "value": True}, "not a number"),
        ({"type": "number", "value": "3,5"}, "not a number"),
        ({"type": "number", "value": 1, "tolerance": -1}, "greater than"),
        ({"type": "contains", "value": ""}, "empty"),
        ({"type": "length"}, "give min"),
        ({"type": "length", "min": 2, "max": 1}, "above max"),
        ({"type": "regex", "pattern": "("}, "Python pattern"),
        ({"type": "regex", "pattern": "(x(?<=a+))*b"}, "fixed width"),
        ({"type": "regex", "pattern": "a{99999999999999}"}, "too large"),
        ({"type": "regex", "pattern": "[[:alpha:]]"}, "POSIX"),
        ({"type": "regex", "pattern": "(" * 4000 + ")" * 4000}, "too deeply"),
        ({"type": "equals", "value_from": "a..b"}, "JMESPath"),
        ({"type": "equals", "value_from": "nope(a)"}, "no function"),
        ({"type": "equals", "value_from": "length(a, b)"}, "takes 1"),
        ({"type": "equals", "value_from": "a[::0]"}, "step"),
        ({"type": "equals", "value_from": "!" * 999 + "a"}, "too deeply"),
        ({"type": "json_schema", "schema": {"type": "text"}}, "correct type"),
        ({"type": "json_schema", "schema": {"pattern": "("}}, "correct pattern"),
        ({"type": "json_schema", "schema": {"$ref": "#/nope"}}, "does not exist"),
        ({"type": "json_schema", "schema": {"const": "x" * 100_000}}, "longer than"),
        ({"type": "json_schema", "schema": {"pattern": "." * 10_001}}, "shorter patterns"),
    ],
)
def test_refusals_name_the_fault(spec, message):
    with pytest.raises(ValidationError) as refusal:
        CHECK.validate_python(spec)
    assert message in refusal.value.errors()[0]["msg"]


def test_remote_references_are_refused_unfetched(tmp_path):
    (file := tmp_path / "schema.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        for schema in (
            {"$ref": url},
            {"$ref": file.as_uri()},
            {"$id": url, "$ref": "other.json"},
            {"$schema": url},
            {"$dynamicRef": f"{url}#a"},
            {"$defs": {"unused": {"$ref": url}}},
        ):
            with pytest.raises(ValidationError, match="never fetched"):
                CHECK.validate_python({"type": "json_schema", "schema": schema})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_what_a_check_needs():
    specs = [
        {"type": "equals", "value": None},
        {"type": "equals", "value_from": "reference"},
        {"type": "tool_call", "name": "refund"},
    ]
    needs = [(needs_case(c), needs_trajectory(c)) for c in map(CHECK.validate_python, specs)]
    assert needs == [(False, False), (True, False), (False, True)]


def test_gsm8k_published_scores():
    solutions = public_data("gsm8k") / "example_model_solutions.jsonl"
    rule = compile_check(
        {"type": "number", "extract": "(?m)^A: (.*)$", "last": True, "value_from": "reference"}
    )
    scores = dict.fromkeys(
        ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"), 0
    )
    for row in map(json.loads, solutions.read_bytes().splitlines()):
        case = json.dumps({"reference": row["ground_truth"].rpartition("A: ")[2]}).encode()
        for model in scores:
            response = json.dumps(row[model]["solution"]).encode()
            scores[model] += rule(Evidence(Subject([0], case, response)))[0]
    assert list(scores.values()) == [286, 515, 458, 742]
