"""Harness Drafts and Run Groups. Saved Harness Versions are assets."""

import sqlalchemy as sa

from app.storage.tables import (
    Json,
    Key,
    Moment,
    authorship,
    belongs_to,
    id_column,
    metadata,
    project_column,
    required,
)

harness_drafts = sa.Table(
    "harness_drafts",
    metadata,
    project_column(primary_key=True),
    sa.Column("key", Key, primary_key=True),
    required("definition", Json),
    required("revision", sa.Integer),
    required("author", sa.Text),
    required("updated_at", Moment),
)

run_groups = sa.Table(
    "run_groups",
    metadata,
    id_column(),
    project_column(),
    belongs_to("version_id", "benchmark_versions.id", index=True),
    required("state", sa.Text),
    sa.Column("cause", Json),
    required("members", Json),
    required("case_count", sa.Integer),
    # These are the chosen Cases. Null means all.
    sa.Column("positions", Json),
    # The id of the world version that each `world_instance_ref` is pinned to.
    required("worlds", Json),
    required("spent", Json),
    required("origin", Json),
    *authorship(),
    info={"mutable": ["state", "cause", "spent"], "path": ("run_group", "Run Group")},
)
