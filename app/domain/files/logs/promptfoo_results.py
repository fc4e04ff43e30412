"""promptfoo's results. A provider with a prompt is a candidate, and a repeat is a Trial."""

import re
from collections import Counter
from collections.abc import Iterator
from math import gcd

from app.domain.checks.values import as_written, brief
from app.domain.files.logs.entries import (
    PASS_RATE,
    SCORE,
    Document,
    Entry,
    Figure,
    Log,
    Records,
    moment,
    present,
    score_of,
    short_digest,
    without_secrets,
)
from app.domain.files.logs.promptfoo_tests import (
    WHOLE_TEST,
    case_of,
    is_scored_whole,
    keyed_assertions,
    names_file,
    reported_fields,
)

_ERROR = 2
# The headers of a call can hold cookies and keys.
_HTTP = ("http", "headers")
_LABEL = re.compile(r"[\w .-]{1,40}")
# A provider's id can be a URL with a password or a key in it.
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|\?.*", re.DOTALL)
_FILES_ABSENT = (
    "Some variables name files, whose text is not in the results. To have it in the Cases, import "
    "the config first."
)
_PASSING = (
    "promptfoo passes a test by its threshold, or by each assertion's own verdict. Here a Case "
    "passes when each Rubric reaches its `pass_at`."
)


def is_promptfoo_row(document: Document) -> bool:
    return document.keys() >= {"promptIdx", "testCase", "provider", "success"}


def is_promptfoo_output(document: Document) -> bool:
    results = document.get("results")
    return isinstance(results, dict) and results.keys() >= {"results", "stats", "timestamp"}


def promptfoo_output(document: Document) -> Log:
    """Read what `promptfoo eval -o results.json` writes."""
    rows = [(f"item {n}", row) for n, row in enumerate(document["results"]["results"], 1)]
    # The rows are in the order in which the answers came.
    rows.sort(key=lambda numbered: (numbered[1]["testIdx"], numbered[1]["promptIdx"]))
    if not any("repeatIndex" in row for _, row in rows):
        _number_repeats([row for _, row in rows])
    log = promptfoo_rows(rows)
    log.task = str((document.get("config") or {}).get("description") or "")
    log.ran_at = moment(document["results"]["timestamp"])
    return log


def promptfoo_rows(rows: Records) -> Log:
    """Read what `promptfoo eval -o results.jsonl` writes."""
    log = Log("promptfoo", "promptfoo")
    log.entries = _entries(rows, log)
    return log


def _number_repeats(rows: list[Document]) -> None:
    """Older releases do not mark repeats, which show as every test being there several times."""
    tests = [(row["promptIdx"], short_digest(row["testCase"], row.get("vars"))) for row in rows]
    repeats, seen = gcd(*Counter(tests).values()), Counter[tuple[int, str]]()
    for row, test in zip(rows, tests, strict=True):
        row["repeatIndex"] = seen[test] % repeats
        seen[test] += 1


def _entries(rows: Records, log: Log) -> Iterator[Entry]:
    names: dict[int, str] = {}
    copies = Counter[tuple[str, int, str]]()
    totals: dict[str, list[float]] = {}
    for place, row in rows:
        if row["promptIdx"] not in names:
            name = _candidate(row)
            is_taken = name in names.values()
            names[row["promptIdx"]] = f"{name}-{row['promptIdx'] + 1}" if is_taken else name
        candidate, trial = names[row["promptIdx"]], (row.get("repeatIndex") or 0) + 1
        test, expanded = row["testCase"], row.get("vars") or {}
        variables = {name: expanded.get(name, v) for name, v in (test.get("vars") or {}).items()}
        rubrics, scores, unweighted = _scores(row, log)
        case = case_of(test | {"vars": variables}, rubrics)
        if not log.notes and any(map(names_file, variables.values())):
            log.notes.append(_FILES_ABSENT)
        copies[copy := (candidate, trial, case["key"])] += 1
        if copies[copy] > 1:
            case["key"] += f"-{copies[copy]}"
        total = totals.setdefault(candidate, [0, 0, 0])
        total[:] = total[0] + 1, total[1] + (row.get("score") or 0), total[2] + row["success"]
        yield Entry(place, candidate, trial, case, _result(row, unweighted), scores)
    for candidate, (count, score, passes) in totals.items():
        log.figures.append(Figure(candidate, "mean score", score / count, SCORE))
        log.figures.append(Figure(candidate, "pass rate", passes / count, PASS_RATE, _PASSING))


def _candidate(row: Document) -> str:
    provider, label = row["provider"], row["prompt"].get("label") or ""
    model = brief(_CREDENTIALS.sub("", provider.get("label") or provider["id"]), 150).strip()
    # Without a label of its own, a prompt is labelled with its whole text.
    prompt = label.strip() if _LABEL.fullmatch(label) else f"prompt-{short_digest(label)[:6]}"
    return f"{model}/{prompt}"


def _scores(row: Document, log: Log) -> tuple[list[str], dict[str, Document], list[Document]]:
    """The keys of the test's Rubrics, their scores, and the scores that have no weight."""
    test, grading = row["testCase"], row.get("gradingResult") or {}
    if is_scored_whole(test):
        log.rubrics.setdefault(WHOLE_TEST, reported_fields(WHOLE_TEST, None))
        whole = {WHOLE_TEST: score_of(row["score"], grading.get("reason"))} if grading else {}
        return [WHOLE_TEST], whole, []
    rubrics, scores, unweighted = [], {}, []
    components, position = grading.get("componentResults") or [], 0
    for key, assertion in keyed_assertions(test):
        found = components[position] if position < len(components) else {}
        # The parts of an assertion follow it in the list, as well as being inside it.
        position += 1 + len(found.get("componentResults") or ())
        if key is None:
            unweighted.append({"type": assertion["type"], "score": found.get("score")})
            continue
        rubrics.append(key)
        if key not in log.rubrics:
            log.rubrics[key] = reported_fields(key, assertion)
        # promptfoo scores 0 where its grader broke down, which says nothing of the response.
        if found.get("score") is not None and not (found.get("metadata") or {}).get("graderError"):
            scores[key] = score_of(found["score"], found.get("reason"))
    return rubrics, scores, unweighted


def _result(row: Document, unweighted: list[Document]) -> Document:
    response, prompt = row.get("response") or {}, row["prompt"].get("raw")
    tokens = response.get("tokenUsage") or {}
    # A failed assertion is in `error` too, and so is one whose own code broke.
    is_error = row.get("failureReason") == _ERROR or response.get("error")
    has_output = response.get("output") is not None
    result = present(
        latency_ms=None if response.get("cached") else row.get("latencyMs"),
        cost=response.get("cost"),
        usage=present(
            input_tokens=tokens.get("prompt"),
            output_tokens=tokens.get("completion"),
            total_tokens=tokens.get("total"),
        ),
        metadata=present(
            prompt=prompt,
            passed=row["success"],
            unweighted_scores=unweighted,
            error=row.get("error") if is_error else None,
            provider=without_secrets(
                {k: v for k, v in (response.get("metadata") or {}).items() if k not in _HTTP}
            ),
        ),
    )
    if has_output and not response.get("error"):
        return result | {"response": response["output"]}
    error = response.get("error") or row.get("error") or "The provider gave no output."
    return result | {"failure": {"message": as_written(error)}}
