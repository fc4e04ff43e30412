"""Checking a caller's role in the Project that a URL belongs to, before the request is read."""

from collections.abc import Mapping
from typing import Literal

from cachetools import LRUCache

from app.domain.access.actors import Actor, Role
from app.domain.benchmarks.version_names import VersionName
from app.domain.errors import NotFound
from app.storage.access import owners
from app.storage.benchmarks import versions
from app.storage.database import Db
from app.storage.experts import contributions

# With `any`, every valid token passes, but a Contribution opens only to members and its recipient.
RequiredRole = Role | Literal["admin", "any"]

# An issued id never moves to another Project.
_owners: LRUCache[tuple[str, str], str] = LRUCache(10_000)


async def authorize(db: Db, actor: Actor, role: RequiredRole, path: Mapping[str, str]) -> str:
    """Refuse an actor without `role`, and return the Project that the path names, or "" if none."""
    project, tables = "", owners.path_tables()
    if parameter := next((name for name in path if name == "project" or name in tables), None):
        value = path[parameter]
        thing = ("Project" if parameter == "project" else tables[parameter][1], value)
        found = _owners.get((parameter, value)) or await owners.project_of(db, parameter, value)
        if not (project := found or ""):
            raise NotFound(*thing)
        if parameter != "project":
            _owners[parameter, value] = project
        if role != "any" or not (await contributions.get(db, value)).is_for(actor):
            actor.require("viewer" if role in ("admin", "any") else role, project, thing)
    # A Project's role cannot be held outside any Project, so such a route fails closed.
    if role == "admin" or (role != "any" and not project):
        actor.require_admin()
    return project


async def version_id_of(db: Db, actor: Actor, ref: str) -> str:
    """Turn a name such as `shop/main@3` into an id. Anything else is returned, to be looked up.

    A refusal repeats the name alone, so that an outsider learns neither an id nor what exists.
    """
    if (name := VersionName.parse(ref)) is None:
        return ref
    if actor.role_in(name.project) and (version := await versions.numbered(db, *name)):
        return version.id
    raise NotFound("Benchmark Version", ref)
