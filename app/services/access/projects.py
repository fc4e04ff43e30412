"""Projects and their Benchmarks."""

from app.domain.access.projects import (
    Amendment,
    ArchiveQuery,
    Benchmark,
    NewBenchmark,
    NewProject,
    Project,
)
from app.domain.errors import Conflict, Invalid, NotFound
from app.domain.paging import Page
from app.services.runtime import Tx
from app.storage.access import projects, purging
from app.storage.benchmarks import benchmarks


async def create_project(tx: Tx, new: NewProject) -> Project:
    if not (project := await projects.add(tx, new, tx.actor.name)):
        raise Conflict("already_exists", f"A Project with the key {new.key!r} already exists.")
    await tx.audit(project.key, "project.created", project.key)
    return project


async def list_projects(tx: Tx, query: ArchiveQuery) -> Page[Project]:
    return await projects.page(tx, None if tx.actor.admin else list(tx.actor.roles), query)


async def amend_project(tx: Tx, key: str, amendment: Amendment) -> Project:
    await projects.amend(tx, key, amendment)
    await tx.audit(key, "project.amended", key, **amendment.model_dump(exclude_unset=True))
    return await projects.get(tx, key)


async def purge_project(tx: Tx, key: str, confirmation: str) -> Project:
    project = await projects.get(tx, key)
    if confirmation != key:
        message = f"A purge cannot be undone. To go ahead, repeat the Project's key, {key!r}."
        raise Invalid.at("confirm", "not_confirmed", message)
    await purging.purge(tx, key)
    await tx.audit(None, "project.purged", key)
    return project


async def create_benchmark(tx: Tx, project: str, new: NewBenchmark) -> Benchmark:
    await require_open_project(tx, project)
    if not (benchmark := await benchmarks.add(tx, project, new, tx.actor.name)):
        raise Conflict("already_exists", f"A Benchmark with the key {new.key!r} already exists.")
    await tx.audit(project, "benchmark.created", benchmark.key)
    return benchmark


async def amend_benchmark(tx: Tx, project: str, key: str, amendment: Amendment) -> Benchmark:
    await benchmarks.amend(tx, project, key, amendment)
    await tx.audit(project, "benchmark.amended", key, **amendment.model_dump(exclude_unset=True))
    return await benchmarks.get(tx, project, key)


async def require_open_project(tx: Tx, key: str) -> None:
    """Refuse an archived Project, which can be read but takes nothing new."""
    if (await projects.hold(tx, key)).archived:
        raise Conflict("archived", f"Project {key!r} is archived. Set `archived` to false first.")


async def require_open_benchmark(tx: Tx, project: str, key: str) -> None:
    if not tx.read_only:
        await projects.hold(tx, project)
    archived = await benchmarks.is_archived(tx, project, key)
    if archived is None:
        raise NotFound("Benchmark", key)
    if archived:
        detail = f"Benchmark {key!r}, or its Project, is archived. Set `archived` to false first."
        raise Conflict("archived", detail)
