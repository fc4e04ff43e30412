"""An audit: the score that experts would give, estimated from their labels on a random sample."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from trialbook.client.audits import describe_audit, read_audit
from trialbook.client.errors import TrialbookError
from trialbook.client.http import Client, Document
from trialbook.encoding import mappings
from trialbook.views import AuditDifference, AuditEstimate, read


class Audit:
    """A sample of a Trial's Cases, and what its labels said when it was last read."""

    def __init__(self, client: Client, document: Document) -> None:
        self._client, self.document = client, document
        self.id: str = document["id"]
        self.cases: list[str] = [case["key"] for case in document["cases"]]
        """The keys of the Cases to label."""
        self.link: str | None = (document.get("invitation") or {}).get("link")
        """The link to send to the reviewer. Only the call that drew the audit gives it."""

    @property
    def judge_score(self) -> float | None:
        return self.overall.judge_score

    @property
    def estimate(self) -> float | None:
        return self.overall.estimate

    @property
    def interval(self) -> list[float] | None:
        return self.overall.interval

    @property
    def overall(self) -> AuditEstimate:
        return read(AuditEstimate, self.document)

    @property
    def rubrics(self) -> dict[str, AuditEstimate]:
        return {item["rubric"]: read(AuditEstimate, item) for item in self.document["items"]}

    @property
    def difference(self) -> AuditDifference | None:
        """The change from the baseline that the labellers would see, if the audit has one."""
        found = self.document["difference"]
        return read(AuditDifference, found) if found else None

    def add_labels(
        self,
        labels: Iterable[Mapping[str, Any]],
        *,
        made_by: Literal["human", "model"],
        source: str,
        baseline: bool = False,
    ) -> "Audit":
        """Import labels such as `{"case": "c1", "rubric": "polite", "outcome": "pass"}`.

        With `baseline`, they are labels of the baseline's responses. A model's are not counted.
        """
        trial_id = self.document["baseline_trial_id" if baseline else "trial_id"]
        if trial_id is None:
            raise TrialbookError(f"{self.id} was drawn without a baseline.")
        request = {"source": {"made_by": made_by, "name": source}}
        self._client.post(
            f"/trials/{trial_id}/labels", request | {"labels": list(mappings("labels", labels))}
        )
        return self.refresh()

    def refresh(self, width: float | None = None) -> "Audit":
        """Read the labels again. `more_labels` says how many would reach the wanted `width`."""
        self.document = read_audit(self._client, self.id, width=width)
        return self

    def __repr__(self) -> str:
        return f"<Audit {self.id}: {self.estimate} {self.interval}>"

    def __str__(self) -> str:
        return "\n".join(describe_audit(self.document))
