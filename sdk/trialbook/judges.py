"""Trying other judges and wordings on labelled pairs."""

import time
from dataclasses import dataclass, field
from itertools import islice

from trialbook.client.http import Client, Document, segment
from trialbook.client.reporting import Reporter
from trialbook.client.text import one_line
from trialbook.client.wording import figure, span
from trialbook.tables import Rows, html_table, text_table

_HEADINGS = [
    *("Contender", "Rank", "Balanced agreement", "95% interval", "Agreement", "Kappa", "Unknown"),
    *("Against present", "Cost of 1,000", "Median ms"),
]


def comparison_path(comparison_id: str) -> str:
    return f"/judge-comparisons/{segment(comparison_id)}"


@dataclass(frozen=True, repr=False)
class JudgeComparison:
    """Judges, ranked by their agreement with held-out labels."""

    _client: Client = field(compare=False)
    document: Document
    """The server's whole report, as it was when it was read."""

    @property
    def id(self) -> str:
        return str(self.document["id"])

    @property
    def state(self) -> str:
        return str(self.document["state"])

    @property
    def ranking(self) -> list[Document]:
        """Each contender's standing, the best first."""
        return list(self.document["ranking"])

    @property
    def winner(self) -> Document | None:
        """The `name`, `judge` and `rubrics` of the best contender that beats the present judge."""
        named = {contender["name"]: contender for contender in self.document["contenders"]}
        return named.get(self.document["winner"])

    @property
    def conclusion(self) -> str:
        return str(self.document["conclusion"])

    @property
    def url(self) -> str:
        """The comparison's page in the console."""
        return f"{self._client.url}/console{comparison_path(self.id)}"

    def disagreements(self, contender: str = "present", limit: int = 100) -> list[Document]:
        """The tuning pairs on which a contender and the label differ."""
        path, page = f"{comparison_path(self.id)}/disagreements", min(limit, 1000)
        return list(islice(self._client.items(path, contender=contender, limit=page), limit))

    def rows(self) -> Rows:
        """A heading, and each contender's held-out figures as text."""
        return [_HEADINGS, *map(_row, self.ranking)]

    def __repr__(self) -> str:
        return f"<JudgeComparison {self.id}: {self.conclusion}>"

    def __str__(self) -> str:
        return text_table(self.conclusion, self.rows(), self.url, has_total=False)

    def _repr_html_(self) -> str:
        return html_table(self.conclusion, self.rows(), self.url, has_total=False)


def _row(standing: Document) -> list[str]:
    held_out, lead = standing["held_out"], standing["lead"]
    cost, latency = standing["cost_per_pair"], standing["latency_ms_p50"]
    return [
        one_line(standing["name"]),
        str(standing["rank"] or "-"),
        figure(held_out["balanced"]["value"]),
        span(held_out["balanced"]["interval"]),
        figure(held_out["agreement"]),
        figure(held_out["kappa"]),
        f"{sum(held_out['not_compared'].values()):,}",
        f"{figure(lead['value'], '+')}, {lead['verdict'].replace('_', ' ')}" if lead else "-",
        figure(None if cost is None else cost * 1000),
        "-" if latency is None else f"{latency:,.0f}",
    ]


def follow(client: Client, report: Document, seconds: float, reporter: Reporter) -> JudgeComparison:
    """Wait at most this long for a comparison to end, and say what held a contender up."""
    deadline = time.monotonic() + seconds
    if report["state"] == "running" and seconds:
        with reporter.progress("Asking the contenders", report["progress"]["total"]) as advance:
            while report["state"] == "running" and (left := deadline - time.monotonic()) > 0:
                report = client.get(comparison_path(report["id"]), wait=round(min(2, left), 3))
                advance(report["progress"]["total"] - report["progress"]["pending"])
    for name, cause in report["causes"].items():
        reporter.note(f"{name!r} stopped. {cause['message']}")
    for standing in report["ranking"]:
        if standing["error"]:
            reporter.note(f"{standing['name']!r} has judge errors, such as: {standing['error']}")
    return JudgeComparison(client, report)
