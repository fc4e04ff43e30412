"""Benchmarks, and what each freezes of its Project's assets."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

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
    serial,
)

benchmarks = sa.Table(
    "benchmarks",
    metadata,
    project_column(primary_key=True),
    sa.Column("key", Key, primary_key=True),
    sa.Column("name", sa.Text),
    sa.Column("description", sa.Text),
    required("archived", sa.Boolean, server_default=sa.false()),
    *authorship(),
    info={"mutable": ["name", "description", "archived"]},
)


def in_benchmark() -> tuple[sa.schema.SchemaItem, ...]:
    return (
        required("project", Key),
        required("benchmark", Key),
        sa.ForeignKeyConstraint(
            ["project", "benchmark"], ["benchmarks.project", "benchmarks.key"], ondelete="CASCADE"
        ),
    )


dataset_snapshots = sa.Table(
    "dataset_snapshots",
    metadata,
    id_column(),
    *in_benchmark(),
    required("case_count", sa.Integer),
    required("digest", sa.Text),
    required("roster", sa.LargeBinary),
    *authorship(),
    sa.Index("dataset_snapshots_by_benchmark", "project", "benchmark", "id"),
    info={"append_only": True, "path": ("snapshot", "Dataset Snapshot")},
)

benchmark_versions = sa.Table(
    "benchmark_versions",
    metadata,
    id_column(),
    *in_benchmark(),
    required("number", sa.Integer),
    belongs_to("snapshot_id", "dataset_snapshots.id"),
    required("digest", sa.Text),
    sa.Column("judge", Json),
    required("case_count", sa.Integer),
    required("policy_count", sa.Integer),
    required("rubric_count", sa.Integer),
    required("pair_count", sa.Integer),
    required("standard", sa.LargeBinary),
    required("pairs", sa.LargeBinary),
    sa.Column("note", sa.Text),
    *authorship(),
    sa.UniqueConstraint("project", "benchmark", "number"),
    info={"append_only": True, "path": ("version", "Benchmark Version")},
)

benchmark_selections = sa.Table(
    "benchmark_selections",
    metadata,
    *in_benchmark(),
    required("selection", sa.LargeBinary),
    sa.PrimaryKeyConstraint("project", "benchmark"),
)

merge_bases = sa.Table(
    "merge_bases",
    metadata,
    id_column(),
    serial("number"),
    *in_benchmark(),
    # BaseHeader describes these columns.
    required("holder", Key),
    required("author", sa.Text),
    required("parents", ARRAY(sa.Text)),
    sa.Column("origin", Key),
    required("kept", sa.Boolean),
    required("settled", sa.Boolean),
    # These commits hold exactly the base's files. The newest is first.
    required("commits", ARRAY(sa.Text)),
    sa.Column("commit", sa.Text),
    sa.Column("committed_at", Moment),
    required("digest", sa.Text),
    required("base", sa.LargeBinary),
    sa.Index("merge_bases_of_holder", "project", "benchmark", "holder"),
)
