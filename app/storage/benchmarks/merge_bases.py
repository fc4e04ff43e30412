"""The bases that benchmark files are merged against. None is changed once it is written."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.domain.benchmarks.bases import BaseHeader
from app.domain.benchmarks.merges import Checkout, Commit
from app.domain.benchmarks.next_versions import KINDS, Part
from app.domain.ids import new_id
from app.storage.database import Db
from app.storage.tables.benchmarks import assets, benchmark_versions, merge_bases

_KEPT_FOR_A_HOLDER = 200
_NEWEST = merge_bases.c.number.desc()


def _headers(project: str, benchmark: str) -> sa.Select[Any]:
    columns = (merge_bases.c[name] for name in BaseHeader._fields)
    return sa.select(*columns).filter_by(project=project, benchmark=benchmark)


async def _last(db: Db, select: sa.Select[Any], commit: Commit | None) -> BaseHeader | None:
    """The base of this commit, or else the last one that is not of a later commit."""
    if commit:
        made_at = sa.func.coalesce(merge_bases.c.committed_at, commit.made_at)
        select = select.where(made_at <= commit.made_at).order_by(
            merge_bases.c.commit.is_distinct_from(commit.id),
            merge_bases.c.committed_at.desc().nulls_last(),
        )
    row = await db.row(select.order_by(_NEWEST).limit(1))
    return BaseHeader(*row) if row else None


async def among(db: Db, project: str, benchmark: str, ids: Sequence[str]) -> list[BaseHeader]:
    """Those of the ids that are this Benchmark's, newest first."""
    select = _headers(project, benchmark).where(merge_bases.c.id.in_(ids)).order_by(_NEWEST)
    return [BaseHeader(*row) for row in await db.rows(select)] if ids else []


async def last_of(
    db: Db, project: str, benchmark: str, holder: str, commit: Commit | None
) -> BaseHeader | None:
    return await _last(db, _headers(project, benchmark).filter_by(holder=holder), commit)


async def last_from(
    db: Db, project: str, benchmark: str, holder: str, commit: Commit | None, origin: str | None
) -> BaseHeader | None:
    """The holder's last base from files that named `origin`, among those that no checkout kept."""
    select = _headers(project, benchmark).filter_by(holder=holder, origin=origin, kept=False)
    return await _last(db, select, commit)


async def last_settled(db: Db, project: str, benchmark: str) -> BaseHeader | None:
    """The base of whoever last applied a file to the end, or pulled one."""
    return await _last(db, _headers(project, benchmark).filter_by(settled=True), None)


async def content(db: Db, base_id: str) -> bytes:
    stored: bytes = await db.value(sa.select(merge_bases.c.base).filter_by(id=base_id))
    return stored


async def add(
    db: Db,
    project: str,
    benchmark: str,
    holder: str,
    checkout: Checkout,
    origin: str | None,
    base: bytes,
    digest: str,
    *,
    settled: bool,
) -> BaseHeader:
    """Store a base, and forget the holder's oldest."""
    header, commit = BaseHeader(new_id("base"), holder, digest), checkout.commit
    whose = {"project": project, "benchmark": benchmark, "holder": holder}
    await db.execute(
        merge_bases.insert().values(
            **whose | header._asdict(),
            origin=origin,
            kept=checkout.keeps_base,
            commit=commit and commit.id,
            committed_at=commit and commit.made_at,
            settled=settled,
            base=base,
        )
    )
    held = sa.select(merge_bases.c.id).filter_by(**whose).order_by(_NEWEST)
    oldest = held.offset(_KEPT_FOR_A_HOLDER).correlate(None)
    await db.execute(merge_bases.delete().where(merge_bases.c.id.in_(oldest)))
    return header


async def keys_of_others(db: Db, project: str, author: str) -> dict[Part, list[str]]:
    """The keys of which anyone but this author has published a revision."""
    select = (
        sa.select(assets.c.kind, sa.func.array_agg(assets.c.key.distinct()))
        .where(assets.c.project == project, assets.c.author != author)
        .group_by(assets.c.kind)
    )
    by_kind = {row[0]: row[1] for row in await db.rows(select)}
    return {part: by_kind.get(kind.plural, []) for part, kind in KINDS.items()}


async def judge_was_revised(db: Db, project: str, benchmark: str) -> bool:
    """Whether the Benchmark's Versions have had more than one judge."""
    judge = sa.cast(benchmark_versions.c.judge, sa.Text)
    select = sa.select(sa.func.count(judge.distinct()) > 1).where(
        benchmark_versions.c.project == project,
        benchmark_versions.c.benchmark == benchmark,
        judge != "null",
    )
    return bool(await db.value(select))
