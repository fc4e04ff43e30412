"""Projects, benchmarks, Runs and jobs."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None

KEY = sa.Text(collation="C")
MOMENT = sa.DateTime(timezone=True)
NOW = sa.text("now()")

_REFUSE_CHANGE = """
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' AND current_setting('trialbook.purging', true) = 'on' THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION 'Rows of % are permanent: % is refused.', TG_TABLE_NAME, TG_OP
        USING ERRCODE = 'restrict_violation';
END $$
"""

# Refuses DELETE and TRUNCATE on a table, and UPDATE of any column that is not listed.
_PROTECT = """
CREATE PROCEDURE protect(name text, VARIADIC mutable text[] DEFAULT '{}') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE TRIGGER permanent BEFORE DELETE OR TRUNCATE OR UPDATE OF %s ON %I '
        'FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()',
        (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
         WHERE attrelid = name::regclass AND attnum > 0 AND NOT attisdropped
           AND attname <> ALL(mutable)),
        name);
END $$
"""

_FREEZE_COMPLETED_TRIALS = """
CREATE TRIGGER frozen BEFORE UPDATE ON trials FOR EACH ROW
WHEN (OLD.completed_at IS NOT NULL AND (OLD.completed_at, OLD.submitted, OLD.failed)
      IS DISTINCT FROM (NEW.completed_at, NEW.submitted, NEW.failed))
EXECUTE FUNCTION refuse_change()
"""

# The default compression takes several times as long on large values.
_LARGE_COLUMNS = {
    "assets": ["content"],
    "benchmark_versions": ["standard", "pairs"],
    "dataset_snapshots": ["roster"],
    "idempotency_keys": ["answer"],
    "result_snapshots": ["outcomes"],
    "results": ["response", "trajectory"],
}


def upgrade() -> None:
    op.create_table(
        "assets",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("provenance", sa.JSON()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "assets_by_key",
        "assets",
        ["project", "kind", "key", sa.literal_column("number DESC")],
        unique=True,
    )
    op.create_table(
        "groups",
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "idempotency_keys",
        sa.Column("project", KEY, nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.Column("digest", KEY, nullable=False),
        sa.Column("answer", sa.LargeBinary()),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("project", "key"),
    )
    op.create_table(
        "ip_allowlist",
        sa.Column("network", postgresql.CIDR(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("network"),
    )
    op.create_table(
        "judge_errors",
        sa.Column("trial_id", KEY, nullable=False),
        sa.Column("pair", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("rationale", sa.LargeBinary(), nullable=False),
        sa.Column("judge", sa.JSON()),
        sa.PrimaryKeyConstraint("trial_id", "pair", "attempt"),
    )
    op.create_table(
        "judgments",
        sa.Column("trial_id", KEY, nullable=False),
        sa.Column("pair", sa.Integer(), nullable=False),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.Column("rationale", sa.LargeBinary(), nullable=False),
        sa.Column("judge", sa.JSON()),
        sa.PrimaryKeyConstraint("trial_id", "pair"),
    )
    op.create_table(
        "projects",
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("description", sa.Text()),
        sa.Column("archived", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "provider_shares",
        sa.Column("provider", KEY, nullable=False),
        sa.Column("holder", KEY, nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("paused_until", MOMENT, nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("provider", "holder"),
    )
    op.create_table(
        "results",
        sa.Column("trial_id", KEY, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("response", sa.LargeBinary()),
        sa.Column("failure", sa.LargeBinary()),
        sa.Column("trajectory", sa.LargeBinary()),
        sa.Column("latency_ms", sa.Double()),
        sa.Column("usage", sa.LargeBinary()),
        sa.Column("tokens", sa.BigInteger()),
        sa.Column("cost", sa.Double()),
        sa.PrimaryKeyConstraint("trial_id", "position"),
    )
    op.create_table(
        "users",
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("admin", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("archived", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "verdicts",
        sa.Column("project", KEY, nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("met", sa.Boolean(), nullable=False),
        sa.Column("rationale", sa.LargeBinary(), nullable=False),
        sa.Column("trial_id", KEY, nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("project", "fingerprint"),
    )
    op.create_table(
        "asset_decisions",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("asset_id", KEY, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_asset_decisions_asset_id"), "asset_decisions", ["asset_id"])
    op.create_table(
        "audit_events",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("project", KEY),
        sa.Column("action", KEY, nullable=False),
        sa.Column("subject", KEY, nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("token_id", KEY),
        sa.Column("address", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("audit_events_by_project", "audit_events", ["project", "id"])
    op.create_table(
        "benchmarks",
        sa.Column("project", KEY, nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("description", sa.Text()),
        sa.Column("archived", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("project", "key"),
    )
    op.create_table(
        "budgets",
        sa.Column("project", KEY, nullable=False),
        sa.Column("budget", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("project"),
    )
    op.create_table(
        "group_members",
        sa.Column("user_key", KEY, nullable=False),
        sa.Column("group_key", KEY, nullable=False),
        sa.ForeignKeyConstraint(["group_key"], ["groups.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_key", "group_key"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("lane", KEY, nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("subject", KEY, nullable=False),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("due_at", MOMENT, nullable=False),
        sa.Column("claimed", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="0", nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("last_error", sa.Text()),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_jobs_subject"), "jobs", ["subject"])
    op.create_index("jobs_in_turn", "jobs", ["lane", "turn", "id"])
    op.create_table(
        "members",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("user_key", KEY),
        sa.Column("group_key", KEY),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.CheckConstraint("(user_key IS NULL) <> (group_key IS NULL)", name="user_or_group"),
        sa.ForeignKeyConstraint(["group_key"], ["groups.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("group_key", "project"),
        sa.UniqueConstraint("user_key", "project"),
    )
    op.create_table(
        "model_usage",
        sa.Column("project", KEY, nullable=False),
        sa.Column("month", sa.Date(), nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("project", "month"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", KEY, nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("user_key", KEY),
        sa.Column("project", KEY),
        sa.Column("role", sa.Text()),
        sa.Column("contribution", KEY),
        sa.Column("expires_at", MOMENT),
        sa.Column("revoked_at", MOMENT),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("hash"),
    )
    op.create_table(
        "dataset_snapshots",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("benchmark", KEY, nullable=False),
        sa.Column("case_count", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("roster", sa.LargeBinary(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["project", "benchmark"], ["benchmarks.project", "benchmarks.key"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "dataset_snapshots_by_benchmark", "dataset_snapshots", ["project", "benchmark", "id"]
    )
    op.create_table(
        "benchmark_versions",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("benchmark", KEY, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("snapshot_id", KEY, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("judge", sa.JSON()),
        sa.Column("case_count", sa.Integer(), nullable=False),
        sa.Column("policy_count", sa.Integer(), nullable=False),
        sa.Column("rubric_count", sa.Integer(), nullable=False),
        sa.Column("pair_count", sa.Integer(), nullable=False),
        sa.Column("standard", sa.LargeBinary(), nullable=False),
        sa.Column("pairs", sa.LargeBinary(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["project", "benchmark"], ["benchmarks.project", "benchmarks.key"], ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["snapshot_id"], ["dataset_snapshots.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("project", "benchmark", "number"),
    )
    op.create_table(
        "runs",
        sa.Column("id", KEY, nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("version_id", KEY, nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("revision", KEY, nullable=False),
        sa.Column("candidate", sa.JSON(), nullable=False),
        sa.Column("planned_trials", sa.Integer(), nullable=False),
        sa.Column("aggregation", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("mapping", sa.JSON()),
        sa.Column("origin", sa.JSON(), nullable=False),
        sa.Column("represents", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["version_id"], ["benchmark_versions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("runs_by_candidate", "runs", ["version_id", "name", "revision", "number"])
    op.create_index("runs_by_version", "runs", ["version_id", "number"])
    op.create_table(
        "trials",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("version_id", KEY, nullable=False),
        sa.Column("run_id", KEY, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("corrects", KEY),
        sa.Column("counted", sa.Boolean(), nullable=False),
        sa.Column("expected", sa.Integer(), nullable=False),
        sa.Column("submitted", sa.Integer(), server_default="0", nullable=False),
        sa.Column("failed", sa.Integer(), server_default="0", nullable=False),
        sa.Column("revision", sa.Integer(), server_default="0", nullable=False),
        sa.Column("evaluation", sa.JSON()),
        sa.Column("measurements", sa.JSON()),
        sa.Column("completed_at", MOMENT),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("run_id", "number"),
    )
    op.create_table(
        "corrections",
        sa.Column("id", KEY, nullable=False),
        sa.Column("trial_id", KEY, nullable=False),
        sa.Column("pair", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["trial_id"], ["trials.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("trial_id", "pair", "revision"),
    )
    op.create_table(
        "evaluation_attempts",
        sa.Column("trial_id", KEY, nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("evaluation", sa.JSON(), nullable=False),
        sa.Column("ended_by", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["trial_id"], ["trials.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("trial_id", "attempt"),
    )
    op.create_table(
        "result_snapshots",
        sa.Column("trial_id", KEY, nullable=False),
        sa.Column("outcomes", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["trial_id"], ["trials.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("trial_id"),
    )
    for table, columns in _LARGE_COLUMNS.items():
        for column in columns:
            op.execute(f"ALTER TABLE {table} ALTER {column} SET COMPRESSION lz4")
    for statement in (_REFUSE_CHANGE, _PROTECT, _FREEZE_COMPLETED_TRIALS):
        op.execute(statement)
    op.execute("CALL protect('assets', 'status')")
    op.execute("CALL protect('judge_errors')")
    op.execute("CALL protect('judgments')")
    op.execute("CALL protect('projects', 'name', 'description', 'archived')")
    op.execute("CALL protect('results')")
    op.execute("CALL protect('verdicts')")
    op.execute("CALL protect('asset_decisions')")
    op.execute("CALL protect('audit_events')")
    op.execute("CALL protect('benchmarks', 'name', 'description', 'archived')")
    op.execute("CALL protect('dataset_snapshots')")
    op.execute("CALL protect('benchmark_versions')")
    op.execute("CALL protect('runs')")
    op.execute(
        "CALL protect('trials', "
        "'submitted', 'failed', 'revision', 'evaluation', 'measurements', 'completed_at')"
    )
    op.execute("CALL protect('corrections')")
    op.execute("CALL protect('evaluation_attempts')")
