"""Each reader that Trialbook has, with valid samples and a fitting way to damage them."""

import asyncio
import csv
import io
import json
import zipfile
from contextlib import suppress
from datetime import date
from pathlib import Path

from arro3.core import Array, DataType
from pydantic import ValidationError
from pydantic_core import to_json

from app.adapters.pdf import read_pages
from app.cli.benchmark_file import BenchmarkFile
from app.cli.errors import CommandError
from app.cli.log_files import LogFiles
from app.console.transcripts import transcript_of
from app.domain.benchmarks.case_imports import ParsedCases
from app.domain.benchmarks.cases import Case
from app.domain.checks.trajectories import ToolUse
from app.domain.coverage.documents import read_pdf_pages, read_text
from app.domain.errors import Invalid, causes_of
from app.domain.evaluation.judge_prompt import Shown, describe_result
from app.domain.evaluation.verdicts import parse_verdict
from app.domain.files.cases import CaseColumns
from app.domain.files.logs.opening import open_log
from app.domain.files.logs.trials import ChoiceRequired
from app.domain.files.results import ResultColumns, ResultFile
from app.domain.json_text import parse_json
from app.domain.limits import Limits
from app.domain.models.providers import Unreadable
from app.domain.runs.imports import in_file_order, invalid_row
from app.domain.runs.results import Answer, CaseResult
from tests.api.test_references import TERMS, pdf
from tests.domain.test_completions import ANSWERS, CALL, FORMS, chat
from tests.domain.test_packed_files import parquet, texts
from tests.domain.test_traces import RECORDED, VERCEL
from tests.support import mutations
from tests.support.data import ROOT
from tests.support.files import jsonl, workbook
from tests.support.logs import INSPECT, LM_EVAL, PICK, PROMPTFOO, SAY

LIMITS = Limits()
REFUSALS = (Invalid, CommandError, Unreadable)

RESULT = {"id": "a", "response": "Café, 30 days", "error": "", "latency_ms": 840, "cost": 0.5}
RESULT |= {"usage": {"input_tokens": 7}, "context": ["Terms"], "scores": {"fit": 0.5}}
RESULT |= {"trajectory": [{"name": "look", "arguments": {}}], "metadata": {"by": "x"}}
CASE = {"key": "a", "input": "Two\nlines?", "reference": "30", "topics": ["returns"]}
CASE |= {"dimension:language": "de", "__expected": "icontains: 30", "metadata": {"by": "x"}}
CHAT = {"id": "a", "messages": [{"role": "user", "content": "Hi"}], "ideal": ["Hello"]}
TABLES = [[row, row | {next(iter(row)): "b"}] for row in (RESULT, CASE, CHAT)]


def cells(rows):
    spelled = (
        [json.dumps(v) if isinstance(v, list | dict) else v for v in r.values()] for r in rows
    )
    return [list(rows[0]), *spelled]


def as_csv(rows, delimiter, encoding):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(cells(rows))
    return text.getvalue().encode(encoding)


def formatted(book):
    sheet = book.worksheets[0]
    sheet.append(["c", date(2020, 1, 2), "=1+1", 7, 0.25])
    sheet["D4"].number_format, sheet["E4"].number_format = '"Q-"000', "0.0%;[Red]-0.0%"
    sheet.merge_cells("F2:F3")


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_results(data, **options):
    source = ResultFile(io.BytesIO(data), "upload", ResultColumns(**options), LIMITS)
    for place, row in source.read(faults := []):
        try:
            CaseResult.model_validate(row).stored(0)
        except ValidationError as error:
            faults.append(invalid_row(error, place, row.get("case_key") or row["case_id"]))
    to_json([source.mapping(), in_file_order(faults)])


def read_cases(data):
    parsed = ParsedCases((io.BytesIO(data), "upload"), CaseColumns(), LIMITS, preview=True)
    to_json([parsed.source.mapping(), parsed.faults, [case.stored() for case in parsed.cases]])


def read_table(data):
    """It is refused only if it is neither results nor Cases."""
    refusals = []
    for read in (read_results, read_cases):
        try:
            read(data)
        except Invalid as refusal:
            to_json(refusal.causes)
            refusals.append(refusal)
    if len(refusals) == 2:
        raise refusals[0]


def read_log(data):
    summary = next(LM_EVAL.glob("results_*")).read_bytes()
    if (log := open_log(io.BytesIO(data), SAY.name, LIMITS, summary)) is None:
        return read_table(data)
    (files := LogFiles(None)).read(Path("log"), log)
    assert isinstance(log.task, str)
    assert all(isinstance(figure.value, int | float) for figure in log.figures)
    to_json([list(files.rubrics()), files.notes])
    with suppress(ChoiceRequired):
        read_results(data, log_trial=1)
    return None


def read_trace(data):
    try:
        answer = Answer(response="Done.", trajectory=parse_json(data, LIMITS, "body"))
    except ValidationError as error:
        raise Invalid.of(causes_of(error.errors())) from None
    ToolUse(answer.trajectory).unread_about("cancel")
    if answer.trajectory:
        transcript_of(answer.trajectory, 10_000)
    case = Case(key="a", content={"input": "Hi"})
    describe_result(case, answer.stored(0), Shown(True, True, True)).text.encode()


def read_reply(data):
    reply = data.decode(errors="replace")
    to_json(parse_verdict(reply, 3 if "level" in reply else 0))


def read_benchmark(sample):
    path, data = sample
    try:
        BenchmarkFile(path, {path: data}).require_judge()
    except OSError as error:
        # The command reports a file that is named and cannot be opened.
        raise CommandError(f"{error.filename}: {error.strerror}.") from None


def read_document(data):
    for form in ("markdown", "text"):
        to_json(read_text(data, form))


def read_pdf(data):
    to_json(read_pdf_pages(asyncio.run(read_pages(data))))


def damage_benchmark(chance, sample):
    return sample[0], mutations.damage_text(chance, sample[1])


def contents(*paths):
    return [path.read_bytes() for path in paths]


CSV = [
    as_csv(rows, *dialect)
    for rows in TABLES
    for dialect in ((",", "utf-8"), (";", "cp1252"), ("\t", "utf-16"))
]
JSON = [write(rows).encode() for rows in TABLES for write in (json.dumps, lambda r: jsonl(*r))]
WORKBOOKS = [workbook(formatted, Sheet=cells(rows)) for rows in TABLES]
PARQUET = parquet(id=texts("a", "b"), response=texts("1", "2"), cost=Array([1, 2], DataType.int8()))
COMPLETIONS = [*ANSWERS.values(), chat("tool_calls", tool_calls=[CALL])]
BATCHES = [form(body).encode() for name, form in FORMS.items() for body in COMPLETIONS]
INSPECT_LOG = json.loads((INSPECT / "shop-large.json").read_bytes())
INSPECT_LOG["samples"] = [sample | {"events": []} for sample in INSPECT_LOG["samples"][:2]]
EVAL_MEMBERS = {
    "header.json": to_json(INSPECT_LOG | {"samples": None}),
    "samples/1_epoch_1.json": to_json(INSPECT_LOG["samples"][0]),
}
VERDICT = b'{"rationale": "It says so.", "met": true}'
REPLIES = [VERDICT, b'{"rationale": "", "level": 2}', b"<think>{}</think>```json\n%s```" % VERDICT]
MARKDOWN = b"---\na: b\n---\nTitle\n=====\n\n```\n# Code\n```\n\n| a |\n|---|\n| 1 |\n\n- Item\n"


def damage_batch(chance, data):
    return (mutations.damage_json if data[:1] == b"{" else mutations.damage_text)(chance, data)


# Each has a reader, samples, a way to damage them, and a share of the examples. The share is small
# where a child process does the reading.
READERS = {
    "csv": (read_table, CSV, mutations.damage_text, 1),
    "json": (read_table, JSON, mutations.damage_json, 1),
    "workbook": (read_table, list(map(members, WORKBOOKS)), mutations.damage_members, 0.05),
    "parquet": (read_table, [PARQUET], mutations.overwrite_bytes, 0.05),
    "gzip": (read_table, CSV + JSON, mutations.damage_gzip, 1),
    "zip": (read_log, contents(*sorted(INSPECT.glob("*.eval"))), mutations.overwrite_bytes, 0.5),
    "batch": (read_table, BATCHES, damage_batch, 1),
    "inspect": (read_log, [to_json(INSPECT_LOG)], mutations.damage_json, 1),
    "inspect archive": (read_log, [EVAL_MEMBERS], mutations.damage_members, 1),
    "promptfoo": (
        read_log,
        contents(*sorted(PROMPTFOO.glob("*.json*"))),
        mutations.damage_json,
        0.5,
    ),
    "lm-eval": (read_log, contents(SAY, PICK), mutations.damage_json, 1),
    "trace": (
        read_trace,
        list(map(to_json, (RECORDED | VERCEL).values())),
        mutations.damage_json,
        1,
    ),
    "judge reply": (read_reply, REPLIES, mutations.damage_text, 1),
    "benchmark file": (
        read_benchmark,
        [(path, path.read_bytes()) for path in sorted(ROOT.glob("examples/*/benchmark.yaml"))],
        damage_benchmark,
        1,
    ),
    "document": (read_document, [TERMS.encode(), MARKDOWN], mutations.damage_text, 1),
    "pdf": (read_pdf, [pdf("Returns", "Post")], mutations.overwrite_bytes, 0.01),
}
