"""Runs, their results and what was made of them.

Tables written in bulk have no foreign keys, which would be checked for every row.
"""

import sqlalchemy as sa

from app.storage.tables import (
    Key,
    Moment,
    authorship,
    belongs_to,
    created_at,
    id_column,
    metadata,
    project_column,
    required,
    serial,
)

runs = sa.Table(
    "runs",
    metadata,
    id_column(),
    serial("number"),
    project_column(),
    belongs_to("version_id", "benchmark_versions.id"),
    required("name", Key),
    # Empty for a candidate with no revision.
    required("revision", Key),
    required("candidate", sa.JSON),
    required("planned_trials", sa.Integer),
    required("aggregation", sa.Text),
    required("settings", sa.JSON),
    required("source", sa.Text),
    sa.Column("mapping", sa.JSON),
    required("origin", sa.JSON),
    # Why it became its candidate's representative, if it ever did.
    sa.Column("represents", sa.Text),
    sa.Column("original_id", Key, index=True),
    *authorship(),
    sa.Index("runs_by_version", "version_id", "number"),
    sa.Index("runs_by_candidate", "version_id", "name", "revision", "number"),
    info={"append_only": True, "path": ("run", "Run")},
)

trials = sa.Table(
    "trials",
    metadata,
    id_column(),
    project_column(),
    required("version_id", Key),
    belongs_to("run_id", "runs.id"),
    required("number", sa.Integer),
    sa.Column("corrects", Key),
    required("counted", sa.Boolean),
    required("expected", sa.Integer),
    required("submitted", sa.Integer, server_default="0"),
    required("failed", sa.Integer, server_default="0"),
    required("revision", sa.Integer, server_default="0"),
    sa.Column("evaluation", sa.JSON),
    sa.Column("measurements", sa.JSON),
    sa.Column("completed_at", Moment),
    *authorship(),
    sa.UniqueConstraint("run_id", "number"),
    info={
        "mutable": [
            "submitted",
            "failed",
            "revision",
            "evaluation",
            "measurements",
            "completed_at",
        ],
        "path": ("trial", "Trial"),
    },
)

results = sa.Table(
    "results",
    metadata,
    sa.Column("trial_id", Key, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("response", sa.LargeBinary),
    sa.Column("failure", sa.LargeBinary),
    sa.Column("trajectory", sa.LargeBinary),
    sa.Column("latency_ms", sa.Double),
    sa.Column("usage", sa.LargeBinary),
    sa.Column("tokens", sa.BigInteger),
    sa.Column("cost", sa.Double),
    info={"append_only": True},
)

judgments = sa.Table(
    "judgments",
    metadata,
    sa.Column("trial_id", Key, primary_key=True),
    sa.Column("pair", sa.Integer, primary_key=True),
    required("passed", sa.Boolean),
    # UTF-8 as bytes, since a rationale may hold U+0000.
    required("rationale", sa.LargeBinary),
    sa.Column("judge", sa.JSON),
    info={"append_only": True},
)

judge_errors = sa.Table(
    "judge_errors",
    metadata,
    sa.Column("trial_id", Key, primary_key=True),
    sa.Column("pair", sa.Integer, primary_key=True),
    sa.Column("attempt", sa.Integer, primary_key=True),
    required("rationale", sa.LargeBinary),
    sa.Column("judge", sa.JSON),
    info={"append_only": True},
)

corrections = sa.Table(
    "corrections",
    metadata,
    id_column(),
    belongs_to("trial_id", "trials.id"),
    required("pair", sa.Integer),
    # The snapshot revision that it made, which orders a pair's corrections.
    required("revision", sa.Integer),
    required("outcome", sa.Text),
    required("reason", sa.Text),
    *authorship(),
    required("position", sa.Integer),
    required("case_id", Key),
    required("rubric_id", Key),
    sa.Column("carried_from", sa.JSON),
    sa.UniqueConstraint("trial_id", "pair", "revision"),
    sa.Index("corrections_made", "trial_id", postgresql_where=sa.text("carried_from IS NULL")),
    info={"append_only": True},
)

result_snapshots = sa.Table(
    "result_snapshots",
    metadata,
    belongs_to("trial_id", "trials.id", primary_key=True),
    required("outcomes", sa.LargeBinary),
)

evaluation_attempts = sa.Table(
    "evaluation_attempts",
    metadata,
    belongs_to("trial_id", "trials.id", primary_key=True),
    sa.Column("attempt", sa.Integer, primary_key=True),
    required("evaluation", sa.JSON),
    required("ended_by", sa.Text),
    created_at(),
    info={"append_only": True},
)
