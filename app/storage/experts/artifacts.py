"""Artifacts, with their confirmations and reconciliations. Their state follows from those."""

from typing import Any

import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.experts.artifacts import Artifact, ArtifactDraft, NewConfirmation
from app.domain.experts.reconciliations import ArtifactQuery, QueuedArtifact, suggest_key
from app.domain.ids import new_id
from app.domain.paging import Page
from app.storage.database import Db, Row
from app.storage.queries import paginate
from app.storage.tables import Key
from app.storage.tables.experts import artifact_confirmations, artifact_reconciliations, artifacts

_SELECT = """
    SELECT a.*, c.project, c.benchmark, c.title AS contribution_title, c.recipient_name AS expert,
           worded.current, worded.current->>'kind' AS kind, to_json(r) AS reconciliation,
           coalesce(said.confirmations, '[]') AS confirmations,
           (SELECT key FROM artifact_reconciliations
            WHERE artifact_id = (worded.current->>'policy') COLLATE "C") AS policy_key,
           coalesce(r.outcome, CASE WHEN said.decision IS NULL THEN 'proposed'
                                    WHEN said.decision = 'reject' THEN 'withdrawn'
                                    WHEN said.task <= c.finished_tasks THEN 'submitted'
                                    ELSE 'confirmed' END) AS state
    FROM artifacts a JOIN contributions c ON c.id = a.contribution_id
    LEFT JOIN artifact_reconciliations r ON r.artifact_id = a.id,
    LATERAL (SELECT json_agg(f ORDER BY id) AS confirmations, max(task) AS task,
                    (array_agg(decision ORDER BY id DESC))[1] AS decision,
                    (array_agg(edited ORDER BY id DESC) FILTER (WHERE edited IS NOT NULL))[1]
                    AS edited
             FROM artifact_confirmations f WHERE artifact_id = a.id) said,
    LATERAL (SELECT coalesce(said.edited, a.proposal) AS current) worded
"""
_FILTERS = ("id", "project", "benchmark", "contribution_id", "kind", "state")
_QUEUE = sa.text(_SELECT).columns(*(sa.column(name, Key) for name in _FILTERS)).subquery("queue")
_ALL = sa.select(sa.text("*")).select_from(_QUEUE)


def _queued(row: Row) -> QueuedArtifact:
    return QueuedArtifact.of(
        row, suggested_key=suggest_key(row["id"], ArtifactDraft.of(row["current"]))
    )


async def add(
    db: Db, contribution_id: str, task: int, proposal: ArtifactDraft, proposed_by: str, author: str
) -> str:
    statement = artifacts.insert().values(
        id=(artifact_id := new_id("art")),
        contribution_id=contribution_id,
        task=task,
        proposed_by=proposed_by,
        proposal=proposal,
        author=author,
    )
    await db.execute(statement)
    return artifact_id


async def confirm(db: Db, artifact_id: str, task: int, new: NewConfirmation, author: str) -> None:
    where = {"artifact_id": artifact_id, "task": task}
    await db.execute(artifact_confirmations.insert().values(**where, **dict(new), author=author))


async def reconcile(db: Db, artifact_id: str, **reconciliation: Any) -> None:
    await db.execute(
        artifact_reconciliations.insert(), {"artifact_id": artifact_id, **reconciliation}
    )


async def of_contribution(db: Db, contribution_id: str) -> list[Artifact]:
    """List the artifacts as the expert may see them, without a manager's words."""
    select = _ALL.filter_by(contribution_id=contribution_id).order_by(_QUEUE.c.id)
    return [Artifact.of(row) for row in (await db.execute(select)).mappings()]


async def get(db: Db, contribution_id: str, artifact_id: str) -> QueuedArtifact:
    select = _ALL.filter_by(contribution_id=contribution_id, id=artifact_id)
    if row := (await db.execute(select)).mappings().first():
        return _queued(row)
    raise NotFound("artifact", artifact_id)


async def page(db: Db, project: str, query: ArtifactQuery) -> Page[QueuedArtifact]:
    wanted = dict(query, project=project, state=None if query.state == "any" else query.state)
    filters = [_QUEUE.c[name] == wanted[name] for name in _FILTERS if wanted.get(name)]
    return await paginate(db, _queued, _ALL.where(*filters), _QUEUE.c.id, query)
