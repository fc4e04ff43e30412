"""Drawing and reading audits."""

from collections.abc import Iterator, Sequence

from trialbook.client.errors import TrialbookError
from trialbook.client.http import Client, Document
from trialbook.client.wording import figure, span


def first_trial(trials: Sequence[Document]) -> str:
    if not trials:
        raise TrialbookError("This Run has no Trial yet.")
    return str(trials[0]["id"])


def draw_audit(client: Client, trial_id: str, reviewer: str | None, **asked: object) -> Document:
    request = {name: value for name, value in asked.items() if value is not None}
    if reviewer is not None:
        request["review"] = {"recipient": {"name": reviewer}}
    return _with_every_rubric(client, client.post(f"/trials/{trial_id}/audits", request))


def read_audit(client: Client, audit_id: str, **query: object) -> Document:
    return _with_every_rubric(client, client.get(f"/audits/{audit_id}", **query), **query)


def _with_every_rubric(client: Client, report: Document, **query: object) -> Document:
    if report.pop("next_cursor"):
        report["items"] = list(client.items(f"/audits/{report['id']}", **query))
    return report


def describe_audit(report: Document) -> Iterator[str]:
    judged = f"The judge says {figure(report['judge_score'])}."
    if report["estimate"] is None:
        yield f"{judged} No sampled Case is fully labelled yet."
    else:
        ends = span(report["interval"])
        yield f"{judged} Your experts would say {figure(report['estimate'])}, from {ends}."
    if (change := report["difference"]) and change["estimate"] is not None:
        yield (
            f"Against the baseline they would see {figure(change['estimate'], '+')}, from "
            f"{span(change['interval'], '+')}: {change['verdict']}. "
            f"The judge sees {figure(change['judge_score'], '+')}."
        )
    elif change:
        yield "No sampled Case is fully labelled in both Runs yet."
    progress = f"Labelled: {report['labelled']:,} of the {report['sampled']:,} sampled Cases."
    if report["labelled"] and (unknown := report["sampled"] - report["labelled"]):
        progress += f" The estimate leaves out the other {unknown:,}, so go by the interval."
    if report["more_labels"] is None:
        progress += f" Too many Cases are unknown for labels to reach a width of {report['width']}."
    elif report["more_labels"]:
        progress += (
            f" About {report['more_labels']:,} more would give a width of {report['width']}."
        )
    yield progress
