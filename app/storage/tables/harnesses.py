"""Harness Drafts and Run Groups. Saved Harness Versions are assets."""

import sqlalchemy as sa

from app.storage.tables import (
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
    required("definition", sa.JSON),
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
    sa.Column("cause", sa.JSON),
    required("members", sa.JSON),
    required("case_count", sa.Integer),
    # Of the chosen Cases. Null means all.
    sa.Column("positions", sa.JSON),
    # The id of the world version that each `world_instance_ref` is pinned to.
    required("worlds", sa.JSON),
    required("spent", sa.JSON),
    required("origin", sa.JSON),
    *authorship(),
    info={"mutable": ["state", "cause", "spent"], "path": ("run_group", "Run Group")},
)
