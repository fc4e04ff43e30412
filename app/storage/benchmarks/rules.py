"""Reads for editing Policies and Rubrics."""

from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from app.domain.assets import AssetQuery, Kind, R
from app.domain.benchmarks.rule_searches import RuleQuery
from app.domain.paging import Page
from app.storage import assets as stored_assets
from app.storage.database import Db
from app.storage.tables.assets import assets

_TEXT = sa.func.convert_from(assets.c.content, "UTF8", type_=sa.Text)
# A search for "policy" or "check" would otherwise find the names of the fields.
_VALUES = sa.func.regexp_replace(_TEXT, r'[{,]"\w+":', " ", "g", type_=sa.Text)


async def search(db: Db, project: str, kind: Kind[Any, R], query: RuleQuery) -> Page[R]:
    words = [to_json(word).decode()[1:-1] for word in (query.q or "").split()]
    conditions = [text.icontains(w, autoescape=True) for text in (_TEXT, _VALUES) for w in words]
    if query.policy:
        # A stored Rubric begins with these two fields, and keys need no escapes.
        start = '{"key":"' + assets.c.key + f'","policy":"{query.policy}"'
        conditions.append(sa.func.starts_with(_TEXT, start))
    listing = AssetQuery.of(query)
    if query.status == "retired":
        later = assets.alias("later")
        same_key = [later.c[name] == assets.c[name] for name in ("project", "kind", "key")]
        conditions.append(~sa.exists().where(*same_key, later.c.status == "approved"))
    return await stored_assets.page(db, project, kind, listing, *conditions)


async def newest_trials(db: Db, project: str, most: int) -> dict[str, str]:
    """Find the newest completed Trials, except Goals', with the id of each one's Version."""
    query = sa.text(
        """SELECT t.id, v.id FROM benchmark_versions v,
           LATERAL (SELECT id FROM runs WHERE version_id = v.id AND origin->>'goal_id' IS NULL
                    ORDER BY number DESC LIMIT :most) r
           JOIN trials t ON t.run_id = r.id
           WHERE v.project = :project AND t.counted AND t.completed_at IS NOT NULL
           ORDER BY r.id DESC, t.number LIMIT :most"""
    )
    rows = await db.execute(query, {"project": project, "most": most})
    return {row[0]: row[1] for row in rows}
