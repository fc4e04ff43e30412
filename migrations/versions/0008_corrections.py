"""Corrections that carry to identical results, and re-evaluations that know their original Run."""

import json
import struct

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

KEY = sa.Text(collation="C")

_LINK_ORIGINALS = """
WITH RECURSIVE lineage (id, original_id) AS (
    SELECT id, id FROM runs WHERE origin->>'reevaluates' IS NULL
    UNION ALL
    SELECT runs.id, lineage.original_id
    FROM runs JOIN lineage ON runs.origin->>'reevaluates' = lineage.id COLLATE "default"
)
UPDATE runs SET original_id = lineage.original_id FROM lineage
WHERE runs.id = lineage.id AND lineage.original_id <> lineage.id
"""

_CORRECTED = """
SELECT version_id, array_agg(corrections.id), array_agg(pair)
FROM corrections JOIN trials ON trials.id = trial_id GROUP BY version_id
"""
_PACKED = """
SELECT roster, standard, pairs FROM benchmark_versions
JOIN dataset_snapshots ON dataset_snapshots.id = snapshot_id WHERE benchmark_versions.id = :id
"""
_NAME_SUBJECT = """
UPDATE corrections SET position = :position, case_id = :case_id, rubric_id = :rubric_id
WHERE id = :id
"""


def upgrade() -> None:
    op.add_column("runs", sa.Column("original_id", KEY))
    op.execute(_LINK_ORIGINALS)
    op.create_index(op.f("ix_runs_original_id"), "runs", ["original_id"])
    op.execute("CALL protect('runs')")

    op.add_column("corrections", sa.Column("position", sa.Integer()))
    op.add_column("corrections", sa.Column("case_id", KEY))
    op.add_column("corrections", sa.Column("rubric_id", KEY))
    op.add_column("corrections", sa.Column("carried_from", sa.JSON()))
    _name_subjects(op.get_bind())
    for name in ("position", "case_id", "rubric_id"):
        op.alter_column("corrections", name, nullable=False)
    op.create_index(
        "corrections_made",
        "corrections",
        ["trial_id"],
        postgresql_where=sa.text("carried_from IS NULL"),
    )
    op.execute("CALL protect('corrections')")


def _name_subjects(connection: sa.Connection) -> None:
    """A Version packs its pairs as 32-bit integers: every Case's position, then every Rubric's."""
    for version_id, ids, pairs in connection.execute(sa.text(_CORRECTED)).all():
        roster, standard, packed = connection.execute(sa.text(_PACKED), {"id": version_id}).one()
        case_ids, rubric_ids = json.loads(roster)["ids"], json.loads(standard)["rubric_ids"]
        rows = []
        for correction_id, pair in zip(ids, pairs, strict=True):
            (position,) = struct.unpack_from("<i", packed, 4 * pair)
            (rubric,) = struct.unpack_from("<i", packed, len(packed) // 2 + 4 * pair)
            subject = {"case_id": case_ids[position], "rubric_id": rubric_ids[rubric]}
            rows.append({"id": correction_id, "position": position, **subject})
        connection.execute(sa.text(_NAME_SUBJECT), rows)
