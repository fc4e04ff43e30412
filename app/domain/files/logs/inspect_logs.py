"""Inspect's logs. A sample is a Case, an epoch is a Trial, and a scorer is a Rubric."""

import math
from collections.abc import Iterator
from typing import Any

from app.domain.files.logs.entries import (
    SOURCE_DIGEST,
    Document,
    Entry,
    Figure,
    Log,
    Records,
    moment,
    present,
    rubric_key,
    score_of,
    short_digest,
    without_secrets,
)

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_AGGREGATIONS = {"mean": "mean", "median": "majority", "max": "any"}
_SPREADS = ("stderr", "bootstrap_stderr", "std", "var")
_ATTACHMENT = "attachment://"
_INPUT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")


def is_inspect_log(document: Document) -> bool:
    spec = document.get("eval")
    return isinstance(spec, dict) and spec.keys() >= {"task", "model", "created"}


def inspect_log(header: Document, samples: Records) -> Log:
    spec = header["eval"]
    reducer = (spec.get("config", {}).get("epochs_reducer") or ["mean"])[0]
    log = Log("Inspect", "inspect", str(spec["task"]), moment(spec["created"]))
    log.aggregation = _AGGREGATIONS.get(reducer, "mean")
    log.entries = (_entry(place, sample, spec["model"]) for place, sample in samples)
    log.figures += _figures(header, log.aggregation)
    if (status := header.get("status", "started")) != "success":
        log.notes.append(f"The log's status is {status!r}, so it may lack samples.")
    return log


def _figures(header: Document, aggregation: str) -> Iterator[Figure]:
    for score in (header.get("results") or {}).get("scores", []):
        scorer, reducer = score.get("scorer", score["name"]), score.get("reducer") or "mean"
        name = scorer if score["name"] == scorer else f"{scorer}.{score['name']}"
        for metric, found in score["metrics"].items():
            if metric in _SPREADS or found.get("value") is None:
                continue
            method = ""
            if _AGGREGATIONS.get(reducer) != aggregation:
                method = f"Inspect combines epochs by {reducer}, and Trialbook by {aggregation}."
            elif metric not in ("accuracy", "mean"):
                method = f"Inspect computes {metric}, and Trialbook takes the mean."
            label = f"{name} {metric}" + ("" if reducer == "mean" else f" ({reducer})")
            value = float(found["value"])
            yield Figure(header["eval"]["model"], label, value, rubric_key(name), method)


def _entry(place: str, sample: Document, model: str) -> Entry:
    if attachments := sample.get("attachments"):
        for part in ("input", "messages", "output"):
            sample[part] = _attached(sample.get(part), attachments)
    scores, unread = _scores(sample.get("scores") or {})
    # Other models in a sample's usage are graders.
    usage = (sample.get("model_usage") or {}).get(model) or {}
    seconds = sample.get("total_time")
    result = present(
        trajectory=sample.get("messages"),
        latency_ms=seconds and round(seconds * 1000, 3),
        usage=usage and _usage(usage),
        cost=usage.get("total_cost"),
        metadata=present(uuid=sample.get("uuid"), limit=sample.get("limit"), unread_scores=unread),
    )
    if error := sample.get("error"):
        result["failure"] = {"message": error["message"]}
    else:
        result["response"] = _completion(sample["output"])
    return Entry(place, model, sample["epoch"], _case(sample), result, scores)


def _case(sample: Document) -> Document:
    asked, target, choices = sample["input"], sample.get("target"), sample.get("choices")
    if isinstance(asked, list):
        # Inspect gives each message a new id in every run.
        asked = [{k: v for k, v in m.items() if k not in ("id", "source")} for m in asked]
    # Choices may be shuffled, which changes the target's letter too.
    digest = short_digest(asked, sorted(choices) if choices else target)
    return present(reference=target) | {
        "key": str(sample["id"]).strip(),
        "content": {"input": asked} | present(case_materials=choices and {"choices": choices}),
        "metadata": without_secrets(sample.get("metadata") or {}) | {SOURCE_DIGEST: digest},
    }


def _attached(value: Any, attachments: dict[str, str]) -> Any:
    """Put back the images and long texts that a sample keeps apart."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, list):
        return [_attached(item, attachments) for item in value]
    if isinstance(value, dict):
        return {name: _attached(item, attachments) for name, item in value.items()}
    return value


def _completion(output: Document) -> Any:
    if "completion" in output or not output.get("choices"):
        return output.get("completion", "")
    # Older releases store only the message.
    content = output["choices"][0]["message"]["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def _usage(usage: Document) -> Document:
    return present(
        input_tokens=sum(usage.get(name) or 0 for name in _INPUT_TOKENS),
        output_tokens=usage.get("output_tokens"),
        total_tokens=usage.get("total_tokens"),
    )


def _scores(recorded: Document) -> tuple[dict[str, Document], Document]:
    """The scores that are numbers, and the values of those that are not."""
    scores, unread = {}, {}
    for scorer, score in recorded.items():
        whole = score["value"]
        parts = whole.items() if isinstance(whole, dict) else [("", whole)]
        for part, value in parts:
            name = f"{scorer}.{part}" if part else scorer
            if (number := _number(value)) is None:
                unread[name] = value
            else:
                scores[rubric_key(name)] = score_of(number, score.get("explanation"))
    return scores, unread


def _number(value: Any) -> float | None:
    """Convert as Inspect does, except that what it cannot read is unknown here, and not 0."""
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None
