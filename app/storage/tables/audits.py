"""Audits, and the case reviews that were asked to label them."""

import sqlalchemy as sa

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

audits = sa.Table(
    "audits",
    metadata,
    id_column(),
    project_column(),
    required("version_id", Key, index=True),
    belongs_to("trial_id", "trials.id", index=True),
    sa.Column("baseline_trial_id", Key),
    required("size", sa.Integer),
    required("seed", sa.BigInteger),
    required("seed_given", sa.Boolean),
    required("gates", sa.Boolean),
    required("rubrics", Json),
    # These are the sampled Cases' positions in the Version, as they were drawn.
    required("positions", Json),
    *authorship(),
    info={"append_only": True, "path": ("audit", "audit")},
)

audit_reviews = sa.Table(
    "audit_reviews",
    metadata,
    belongs_to("contribution_id", "contributions.id", primary_key=True),
    belongs_to("audit_id", "audits.id", index=True),
    info={"append_only": True},
)
