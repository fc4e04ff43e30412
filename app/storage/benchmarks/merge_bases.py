"""The bases that benchmark files are merged against."""

import sqlalchemy as sa

from app.domain.benchmarks.base_history import BaseHeader
from app.domain.benchmarks.merges import Commit
from app.domain.benchmarks.next_versions import KINDS, Part
from app.domain.ids import new_id
from app.storage.database import Db
from app.storage.tables.assets import assets
from app.storage.tables.benchmarks import benchmark_versions, merge_bases

_KEPT_FOR_A_HOLDER = 200
_MAX_COMMITS = 1000
_NEWEST = merge_bases.c.number.desc()


async def headers(db: Db, project: str, benchmark: str, commit: Commit | None) -> list[BaseHeader]:
    """List the Benchmark's bases, newest first, each with how it bears on the commit."""
    commits, this = merge_bases.c.commits, [commit.id] if commit else []
    select = (
        sa.select(
            *(merge_bases.c[name] for name in BaseHeader._fields[:-2]),
            commits.overlap(this + commit.ancestors if commit else []),
            commits.overlap(this),
        )
        .filter_by(project=project, benchmark=benchmark)
        .order_by(_NEWEST)
    )
    return [BaseHeader(*row) for row in await db.execute(select)]


async def content(db: Db, base_id: str) -> bytes:
    stored: bytes = await db.scalar(sa.select(merge_bases.c.base).filter_by(id=base_id))
    return stored


async def add(
    db: Db,
    project: str,
    benchmark: str,
    holder: str,
    base: bytes,
    *,
    author: str,
    digest: str,
    parents: list[str],
    origin: str | None,
    kept: bool,
    settled: bool,
) -> str:
    """Store a base, forget the holder's oldest, and return the new one's id."""
    base_id, whose = new_id("base"), {"project": project, "benchmark": benchmark, "holder": holder}
    await db.execute(
        merge_bases.insert().values(
            **whose,
            id=base_id,
            author=author,
            digest=digest,
            parents=parents,
            origin=origin,
            kept=kept,
            settled=settled,
            commits=[],
            base=base,
        )
    )
    held = sa.select(merge_bases.c.id).filter_by(**whose).order_by(_NEWEST)
    oldest = held.offset(_KEPT_FOR_A_HOLDER).correlate(None)
    await db.execute(merge_bases.delete().where(merge_bases.c.id.in_(oldest)))
    return base_id


async def add_commit(db: Db, base_id: str, commit: Commit, *, exact: bool) -> None:
    """Note a commit that was merged at this base. If `exact`, it holds just the base's files."""
    # A commit that is dated ahead would make those that follow it look old.
    update = merge_bases.update().values(
        commit=commit.id, committed_at=sa.func.least(commit.made_at, sa.func.now())
    )
    if exact:
        others = sa.func.array_remove(merge_bases.c.commits[1:_MAX_COMMITS], commit.id)
        update = update.values(commits=sa.func.array_prepend(commit.id, others))
    await db.execute(update.filter_by(id=base_id))


async def keys_of_others(db: Db, project: str, author: str) -> dict[Part, list[str]]:
    """The keys of which anyone but this author has published a revision."""
    select = (
        sa.select(assets.c.kind, sa.func.array_agg(assets.c.key.distinct()))
        .where(assets.c.project == project, assets.c.author != author)
        .group_by(assets.c.kind)
    )
    by_kind = {row[0]: row[1] for row in await db.execute(select)}
    return {part: by_kind.get(kind.plural, []) for part, kind in KINDS.items()}


async def judge_was_revised(db: Db, project: str, benchmark: str) -> bool:
    """Whether the Benchmark's Versions have had more than one judge."""
    judge = sa.cast(benchmark_versions.c.judge, sa.Text)
    select = sa.select(sa.func.count(judge.distinct()) > 1).where(
        benchmark_versions.c.project == project,
        benchmark_versions.c.benchmark == benchmark,
        judge != "null",
    )
    return bool(await db.scalar(select))
