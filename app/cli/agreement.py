"""Judge agreement, as the command prints it."""

from app.cli.output import caption, note, table
from app.cli.scores import figure
from app.client.http import Document
from app.client.text import one_line

_NOT_COMPARED = {
    "tied": "with tied labels",
    "unsure": "labelled unsure",
    "judge_error": "with a judge error",
    "pending": "not judged yet",
    "no_response": "with no response",
}


def show_agreement(report: Document) -> None:
    if not report["sources"]:
        note(
            f"This Trial has no {report['labels']} labels. Ask an expert for a case review, "
            "import labels, or choose others with --labels."
        )
        return
    _show_overall(report["overall"])
    headers = ["Rubric", "Decided by", "Compared", "Agreement", "Kappa", "False pass", "False fail"]
    table(headers, map(_row, report["items"]), right=range(2, len(headers)))
    for item in report["disagreements"]:
        caption()
        verdicts = f"judged {item['judged']}, labelled {item['labelled']}"
        caption(f"{one_line(item['key'])}  {item['rubric']}: {verdicts}", "bold")
        caption(f"  Criterion: {one_line(item['criterion'])}")
        caption(f"  Judgment: {one_line(item['rationale'])}")
        for label in item["labels"]:
            comment = f". {one_line(label['comment'])}" if label["comment"] else ""
            caption(f"  {label['labeller']}: {label['outcome']}{comment}")


def _show_overall(overall: Document) -> None:
    if overall["compared"]:
        caption(
            f"The AI judge agrees with {overall['agreed']:,} of {overall['compared']:,} labels: "
            f"{figure(overall['agreement'])}, kappa {figure(overall['kappa'])}.",
            "bold",
        )
    else:
        caption("No judgment of the AI judge could be compared with a label.")
    apart = overall["not_compared"]
    if reasons := [f"{apart[name]:,} {why}" for name, why in _NOT_COMPARED.items() if apart[name]]:
        caption(f"Not compared: {', '.join(reasons)}.")


def _row(rubric: Document) -> list[str]:
    return [
        rubric["rubric"],
        "check" if rubric["decided_by"] == "check" else "judge",
        f"{rubric['compared']:,}",
        figure(rubric["agreement"]),
        figure(rubric["kappa"]),
        f"{rubric['confusion']['false_pass']:,}",
        f"{rubric['confusion']['false_fail']:,}",
    ]
