"""The changes that are in no Version yet, and the request that freezes exactly those."""

from collections.abc import Sequence

import numpy as np
from pydantic import ConfigDict, Field

from app.domain.benchmarks.facets import TopicGroup
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.benchmarks.versions import JudgeSettings, Version
from app.domain.errors import Cause
from app.domain.governance.diffs import ChangePaging, ItemChanges
from app.domain.model import Many, Model, Name, Params, Ref, Text, View


class Additions(Model):
    """What to take in, of what the Benchmark would leave out."""

    add_cases: Many[Name] = Field(default_factory=list, max_length=1000)
    """The keys of Cases to take as they are in force."""
    add_rubrics: Many[Name] = Field(default_factory=list, max_length=1000)
    whole_project: bool = False
    """Take every Case and Rubric that is in force in the Project."""


class NextVersionQuery(Additions, Params):
    limit: int = Field(20, ge=0, le=1000)
    """The most items in each list. Counts always cover every item."""


class NextChangeQuery(Additions, ChangePaging):
    pass


class Freeze(Additions):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"expected": "0" * 64, "note": "Adds the new refund rule."}]
        }
    )

    expected: Ref
    """The `digest` of the next Version that you read, with the same additions."""
    judge: JudgeSettings | None = None
    """The AI judge's settings. If the field is absent, the newest Version's are kept."""
    note: Text | None = None


class LeftOut(View):
    """Items in force that the next Version lacks, or holds in this Benchmark's own revision."""

    count: int
    keys: list[str]
    """The first of their keys."""


class NextVersion(View):
    newest: Version | None
    """The Version that the changes are counted from."""
    digest: str
    """It names these changes. Send it as `expected` to freeze them."""
    cases: ItemChanges
    policies: ItemChanges
    rubrics: ItemChanges
    topic_groups: list[str]
    """The Topic Groups that now take in other Cases of the newest Version."""
    left_out_cases: LeftOut
    left_out_rubrics: LeftOut
    needs_judge: bool
    """Whether a Rubric has no check."""
    lost_gates: dict[str, str]
    """What would become of each gate Rubric that would be lost. Only a manager can freeze that."""
    faults: list[Cause]
    """What is already known to forbid freezing. Beyond 10,000 Cases or 16 MiB of them, scopes and
    checks are examined only on freezing."""

    @property
    def differs(self) -> bool:
        parts = self.cases, self.policies, self.rubrics
        return bool(self.topic_groups) or any(p.added + p.edited + p.removed for p in parts)


def regrouped(case_index: CaseIndex, groups: Sequence[TopicGroup]) -> list[str]:
    """Find the Topic Groups whose Cases are not those that the Snapshot froze."""
    topics = {group.key: group.topics for group in groups}
    return [
        key
        for key in sorted(topics.keys() | case_index.facets["topic_group"].keys())
        if not np.array_equal(
            case_index.having([("topic", topics.get(key, []))]),
            case_index.having([("topic_group", [key])]),
        )
    ]
