"""Judge comparisons, and what their contenders answered."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from app.storage.tables import (
    Json,
    authorship,
    belongs_to,
    id_column,
    metadata,
    project_column,
    required,
)

judge_comparisons = sa.Table(
    "judge_comparisons",
    metadata,
    id_column(),
    project_column(index=True),
    belongs_to("version_id", "benchmark_versions.id", index=True),
    required("trial_ids", Json),
    required("labels", sa.Text),
    required("pinned_labels", Json),
    required("contenders", Json),
    # These two count the contenders that have been tried on a Rubric's held-out labels.
    required("rubric_keys", ARRAY(sa.Text)),
    required("contender_digests", ARRAY(sa.Text)),
    required("estimate", Json),
    required("state", sa.Text),
    required("causes", Json),
    *authorship(),
    info={"mutable": ["state", "causes"], "path": ("judge_comparison", "judge comparison")},
)

# A retry deletes the judge errors, whose `passed` is null.
contender_answers = sa.Table(
    "contender_answers",
    metadata,
    belongs_to("comparison_id", "judge_comparisons.id", primary_key=True),
    sa.Column("contender", sa.Integer, primary_key=True),
    sa.Column("item", sa.Integer, primary_key=True),
    sa.Column("passed", sa.Boolean),
    sa.Column("value", sa.Double),
    required("rationale", sa.LargeBinary),
    sa.Column("tokens", sa.BigInteger),
    sa.Column("cost", sa.Double),
    sa.Column("seconds", sa.Double),
)
