"""The blocks of Reference Materials, and the Cases that a model drafts from them."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSVECTOR

from app.storage.tables import (
    Json,
    Key,
    authorship,
    belongs_to,
    id_column,
    metadata,
    project_column,
    required,
)

reference_blocks = sa.Table(
    "reference_blocks",
    metadata,
    id_column(),
    required("project", Key),
    belongs_to("material_id", "assets.id"),
    required("position", sa.Integer),
    required("file", sa.Text),
    sa.Column("page", sa.Integer),
    sa.Column("heading", sa.Text),
    required("text", sa.Text),
    required("words", TSVECTOR),
    sa.Index("reference_blocks_in_order", "material_id", "position", unique=True),
    sa.Index("reference_blocks_by_word", "words", postgresql_using="gin"),
    info={"append_only": True},
)

case_draftings = sa.Table(
    "case_draftings",
    metadata,
    id_column(),
    project_column(),
    required("request", Json),
    required("sources", Json),
    required("state", sa.Text),
    sa.Column("outcome", Json),
    *authorship(),
    sa.Index("case_draftings_by_project", "project", "id"),
    info={"mutable": ["state", "outcome"], "path": ("drafting", "Case Drafting")},
)

case_drafts = sa.Table(
    "case_drafts",
    metadata,
    id_column(),
    belongs_to("drafting_id", "case_draftings.id", index=True),
    sa.Column("content", Json),
    sa.Column("fault", Json),
    required("status", sa.Text),
    sa.Column("case_id", Key),
    sa.Column("decided_by", sa.Text),
    info={"mutable": ["status", "case_id", "decided_by"]},
)
