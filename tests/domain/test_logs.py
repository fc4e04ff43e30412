"""Other tools' logs, read as files of responses."""

import gzip
import io
import json
import zipfile

import pytest
import zstandard

from app.domain.errors import Invalid
from app.domain.files.inputs import CasesByInput
from app.domain.files.logs.opening import open_log
from app.domain.files.results import ResultColumns, ResultFile
from app.domain.limits import Limits
from tests.support.logs import INSPECT, PICK, PROMPTFOO, SAY

LARGE = json.loads((INSPECT / "shop-large.json").read_text())


def read(source, limits=None, cases=None, **options):
    data = source if isinstance(source, bytes) else source.read_bytes()
    results = ResultFile(io.BytesIO(data), "log", ResultColumns(**options), limits, {}, cases)
    return {result.pop("case_key"): result for _, result in results.read()}


def entries(*records):
    lines = "".join(f"{json.dumps(record)}\n" for record in records)
    return list(open_log(io.BytesIO(lines.encode()), "log").entries)


def with_sample(**fields):
    return json.dumps(LARGE | {"samples": [LARGE["samples"][0] | fields]}).encode()


def zipped(*members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive:
        for name, document in members:
            archive.writestr(name, json.dumps(document))
    return data.getvalue()


def test_an_inspect_sample_keeps_its_messages_usage_and_error():
    results = read(INSPECT / "shop-broken.eval")
    assert "database is down" in results["hours"]["failure"]["message"]
    order = results["order"]
    assert (order["response"], order["latency_ms"]) == ("In Oslo.", 14)
    assert order["usage"] == {"input_tokens": 20, "output_tokens": 8, "total_tokens": 28}
    assert order["trajectory"][1]["tool_calls"][0]["function"] == "track"
    assert order["metadata"]["scores"]["style.words"]["value"] == 2


def test_an_inspect_image_is_put_back_into_its_message():
    trajectory = read(INSPECT / "pictures.eval")["1"]["trajectory"]
    assert trajectory[0]["content"][1]["image"].startswith("data:image/gif;base64,")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_older_unfinished_archive_gives_each_samples_last_attempt():
    sample = LARGE["samples"][0]
    older = sample | {"output": {"choices": [{"message": {"content": "Again."}}]}}
    name = "samples/a_epoch_1.json"
    data = zipped(("_journal/start.json", {"eval": LARGE["eval"]}), (name, sample), (name, older))
    assert [result["response"] for result in read(data).values()] == ["Again."]
    assert "may lack samples" in open_log(io.BytesIO(data), "log").notes[0]


def test_a_log_reads_the_same_when_packed_with_gzip():
    for log in (INSPECT / "shop-large.json", SAY):
        assert read(gzip.compress(log.read_bytes())) == read(log)


def test_an_archive_is_unpacked_only_as_far_as_it_declares_and_the_limit_allows():
    with pytest.raises(Invalid, match="unpacks to more"):
        read(INSPECT / "quiz.eval", Limits(unpacked_bytes=10_000))
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("header.json", json.dumps({"eval": LARGE["eval"]}))
        archive.writestr(
            member := zipfile.ZipInfo("samples/a.json"), zstandard.compress(b" " * 2**24)
        )
        member.compress_type, member.file_size = 93, 100
    with pytest.raises(Invalid, match="is damaged"):
        read(data.getvalue())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((INSPECT / "quiz.eval").read_bytes()[:5000], "damaged"),
        ((PROMPTFOO / "shop.json").read_bytes()[:5000], "not valid JSON"),
        (json.dumps(LARGE | {"samples": None}).encode(), "no samples"),
        (json.dumps(LARGE | {"samples": [7]}).encode(), "odd value"),
        (zipped(("header.json", []), ("samples/a.json", {})), "odd value"),
        (with_sample(epoch="1"), "whole epoch"),
        (with_sample(scores={"fit": {"value": 1e308}}), "a score must be smaller"),
    ],
    ids=range(7),
)
def test_a_broken_log_is_refused_with_its_cause(data, cause):
    with pytest.raises(Invalid, match=cause):
        read(data)


def test_a_log_too_large_to_read_whole_says_how_to_convert_it():
    with pytest.raises(Invalid, match="inspect log convert"):
        read(INSPECT / "shop-large.json", Limits(json_values=100))


def test_a_failed_assertion_is_a_response_and_a_providers_error_a_failure():
    results = read(PROMPTFOO / "shop.jsonl", log_candidate="terse/plain")
    assert results == read(PROMPTFOO / "shop.json", log_candidate="terse/plain")
    by_word = {key.split("-")[0]: result for key, result in results.items()}
    assert by_word["what"]["failure"] == {"message": "The shop is closed."}
    assert (by_word["how"]["response"], by_word["how"]["cost"]) == ("You have thirty days.", 0.002)
    with pytest.raises(Invalid, match="'kind/brief', 'kind/plain'"):
        read(PROMPTFOO / "shop.json", log_candidate="absent")


def test_promptfoo_credentials_are_left_out_and_a_broken_grader_is_unknown():
    row = json.loads((PROMPTFOO / "shop.jsonl").read_text().splitlines()[0])
    row["provider"] = {"id": "https://me:secret@example.invalid/chat?key=secret"}
    row["response"]["metadata"] = {"http": {"headers": {"set-cookie": "secret"}}}
    row["testCase"]["assert"][0]["provider"] = {"config": {"key": "secret"}}
    row["testCase"]["metadata"] = {"deep": [{"OPENAI_API_KEY": "secret"}]}
    row["gradingResult"]["componentResults"][0]["metadata"] = {"graderError": True}
    (entry,) = entries(row)
    assert "secret" not in json.dumps(entry)
    assert "not-icontains" not in entry.scores


def test_harness_samples_give_the_raw_text_or_the_likeliest_choice():
    said = read(SAY)["1"]
    assert (said["response"], said["metadata"]["filtered"]["upper"]) == ("lol", ["LOL"])
    assert read(PICK)["1"]["response"] == "plum"
    cases = CasesByInput()
    cases.add("fruit", "Q: Which is a fruit?\nA:")
    assert list(read(PICK.read_bytes().splitlines()[1], cases=cases, match="input")) == ["fruit"]


@pytest.mark.parametrize(
    ("arguments", "response", "reference"),
    [
        ([["The cat", " purrs."], ["The dog", " purrs."]], "The dog", None),
        ([["Q", " 1"], ["Q", " 2"]], "2", None),
        ([["Q", " a"], ["Q", " b"], ["", " a"], ["", " b"]], "b", "b"),
    ],
)
def test_other_kinds_of_multiple_choice(arguments, response, reference):
    answers = [[[likelihood, False]] for likelihood in ("-inf", -2, -1, -1)][: len(arguments)]
    sample = {"doc_id": 0, "doc": {}, "target": 1, "arguments": arguments, "resps": answers}
    (entry,) = entries(sample | {"filtered_resps": [], "acc": 1, "f1": [1, 1]})
    assert (entry.result["response"], entry.case.get("reference")) == (response, reference)
    assert entry.scores == {"acc": {"value": 1}}


def test_an_ordinary_file_that_mentions_a_logs_field_is_no_log():
    row = {"id": "a", "response": "yes", "promptIdx": 0, "filtered_resps": []}
    rows = (json.dumps({"evalId": 1} | row | {"id": key}) for key in "ab")
    assert read("\n".join(rows).encode())["b"]["response"] == "yes"


def test_the_order_of_a_samples_fields_does_not_matter():
    def turned(line):
        return json.dumps(json.loads(line, object_pairs_hook=lambda pairs: dict(pairs[::-1])))

    assert read("\n".join(map(turned, PICK.read_text().splitlines())).encode()) == read(PICK)
