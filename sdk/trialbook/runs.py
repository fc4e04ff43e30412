"""A Run, and all that can be asked of it."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trialbook.audits import Audit
from trialbook.client.audits import draw_audit, first_trial, read_audit
from trialbook.client.baselines import ready_baseline
from trialbook.client.errors import TrialbookError, UnknownRun
from trialbook.client.failures import failing_cases, read_failure
from trialbook.client.http import Client, Document
from trialbook.client.names import (
    candidate_label,
    find_version,
    is_issued,
    version_name,
    version_path,
)
from trialbook.client.reporting import Reporter
from trialbook.client.waiting import await_evaluation, unfinished
from trialbook.encoding import mappings
from trialbook.gates import Gate
from trialbook.tables import Rows, html_table, score_rows, text_table
from trialbook.views import (
    Comparison,
    Failure,
    Summary,
    read_comparison,
    read_failed_case,
    read_summary,
)

WAIT = 3600.0
_RUBRICS_SHOWN = 50
_ROW_FIELDS = ("key", "outcome", "score", "response", "latency_ms", "cost", "metadata")


@dataclass(frozen=True)
class Session:
    """What a Trialbook and its Runs share."""

    client: Client
    reporter: Reporter
    on_gate: Callable[[Gate], None]


class Run:
    """One candidate's results on one Version."""

    def __init__(
        self, session: Session, version: Document, document: Document, caution: str | None = None
    ) -> None:
        self._session, self._client = session, session.client
        self._version, self._caution = version, caution
        self.document = document
        """The server's whole report, as it was when it was last read."""

    @property
    def id(self) -> str:
        return str(self.document["id"])

    @property
    def candidate(self) -> str:
        """The candidate, as `name@revision`."""
        return candidate_label(self.document["candidate"])

    @property
    def version(self) -> str:
        """The Version, as `project/benchmark@3`."""
        return version_name(self._version)

    @property
    def summary(self) -> Summary:
        return read_summary(self.document["summary"])

    @property
    def url(self) -> str:
        """The Run's page in the console."""
        return f"{self._client.url}/console/runs/{self.id}"

    def wait(self, seconds: float = WAIT) -> "Run":
        """Wait at most this long for evaluation, and read the Run again."""
        self.document = _evaluated(
            self._session, self.id, unfinished(self.document["trials"]), seconds
        )
        return self

    def gate(
        self,
        *,
        baseline: "str | Run | None" = None,
        min_score: float | None = None,
        min_audited_score: float | None = None,
        tolerance: float | None = None,
        alpha: float | None = None,
        margin: float | None = None,
        thresholds: Sequence[Mapping[str, Any]] = (),
        wait: float = WAIT,
    ) -> Gate:
        """Decide whether this Run may ship. A baseline's name means its newest completed Run."""
        if self._caution:
            raise TrialbookError(f"The gate will not choose between two Runs. {self._caution}")
        bars = {"min_score": min_score, "tolerance": tolerance, "alpha": alpha, "margin": margin}
        bars["min_audited_score"] = min_audited_score
        request: Document = {name: bar for name, bar in bars.items() if bar is not None}
        request["thresholds"] = [
            {name: [value] if isinstance(value, str) else value for name, value in part.items()}
            for part in mappings("thresholds", thresholds)
        ]
        if baseline is not None:
            request["baseline"] = self._ready(_name_of(baseline), wait)
        self.wait(wait)
        gate = Gate(self._client, self, request)
        self._session.on_gate(gate)
        return gate

    def _ready(self, baseline: str, wait: float) -> str:
        reporter = self._session.reporter
        try:
            return ready_baseline(self._client, self._version, baseline, self.id, wait, reporter)
        except UnknownRun as error:
            # A gate that passed here would also pass with a misspelled baseline, for ever.
            raise UnknownRun(
                f"{error} Evaluate the baseline first, as with candidate={baseline!r} on your "
                f"default branch. This Run is kept, as {self.id}."
            ) from None

    def failures(self, limit: int = 10, **where: str | Sequence[str]) -> list[Failure]:
        """The Cases that did not pass, the worst first. Narrow them as in `topic="refunds"`."""
        page = failing_cases(self._client, self._version, self.id, limit, where)
        cases = (read_failure(self._client, self._version, self.id, c) for c in page["items"])
        return list(map(read_failed_case, cases))

    def compare(
        self, baseline: "str | Run", limit: int = 10, **where: str | Sequence[str]
    ) -> Comparison:
        """Pair this Run with a baseline by Case: what changed, and how surely."""
        before = self._ready(_name_of(baseline), WAIT)
        if not is_issued(before):
            raise TrialbookError(f"{before} saw none of the Cases of {self.version}.")
        query = where | {"baseline": before, "candidate": self.id, "limit": limit}
        return read_comparison(
            self._client.get(f"{version_path(self._version)}/comparison", **query)
        )

    def audit(
        self,
        size: int,
        *,
        reviewer: str | None = None,
        baseline: "str | Run | None" = None,
        seed: int | None = None,
        checks: Sequence[str] = (),
    ) -> Audit:
        """Draw a random sample of the first Trial's Cases, for people to label.

        With a `reviewer`, that expert is asked for a blind review, at the audit's `link`.
        """
        before = None if baseline is None else self._ready(_name_of(baseline), WAIT)
        keys = [checks] if isinstance(checks, str) else list(checks)
        asked = {"size": size, "seed": seed, "baseline": before, "checks": keys}
        trial_id = first_trial(self.document["trials"])
        return Audit(self._client, draw_audit(self._client, trial_id, reviewer, **asked))

    def audits(self) -> list[Audit]:
        """Read every audit of the first Trial, oldest first."""
        listed = self._client.items(f"/trials/{first_trial(self.document['trials'])}/audits")
        return [Audit(self._client, read_audit(self._client, each["id"])) for each in listed][::-1]

    def reevaluate(self, version: str | None = None, *, wait: float = WAIT) -> "Run":
        """Judge the stored responses under another Version, by default the newest, once."""
        target = find_version(self._client, version or self.version.rpartition("@")[0])
        request = {"version_id": target["id"], "if_absent": True}
        made = self._client.post(f"/runs/{self.id}/reevaluations", request)
        return evaluated_run(self._session, target, made["run"]["id"], made["trials"], wait)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a row for each Trial and Case, as in `pandas.DataFrame(run.rows())`."""
        for line in self._client.lines(f"/runs/{self.id}/export"):
            row = json.loads(line)
            if row["counted"]:
                yield {
                    "trial": row["trial_number"],
                    **{name: row.get(name) for name in _ROW_FIELDS},
                    "error": row["failure"]["message"] if "failure" in row else None,
                    **{f"rubric.{each['rubric']}": each["value"] for each in row["judgments"]},
                }

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.candidate!r} on {self.version}: {self.summary.score}>"

    def __str__(self) -> str:
        return text_table(*self._table())

    def _repr_html_(self) -> str:
        return html_table(*self._table())

    def _table(self) -> tuple[str, Rows, str]:
        query = {"runs": self.id, "group_by": "rubric", "limit": _RUBRICS_SHOWN}
        matrix = self._client.get(f"{version_path(self._version)}/matrix", **query)
        return f"{self.candidate} on {self.version}", score_rows(matrix), self.url


def evaluated_run(
    session: Session, version: Document, run_id: str, trials: Sequence[Document], wait: float
) -> Run:
    return Run(session, version, _evaluated(session, run_id, unfinished(trials), wait))


def _evaluated(session: Session, run_id: str, trial_ids: list[str], seconds: float) -> Document:
    await_evaluation(session.client, trial_ids, seconds, session.reporter)
    run: Document = session.client.get(f"/runs/{run_id}")
    awaited = [trial["evaluation"] for trial in run["trials"] if trial["id"] in trial_ids]
    for cause in {each["cause"]["message"] for each in awaited if each["cause"]}:
        session.reporter.note(f"The evaluation of {run_id} stopped. {cause}")
    return run


def _name_of(run: "str | Run") -> str:
    return run.id if isinstance(run, Run) else run
