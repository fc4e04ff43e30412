"""Finding the Project that a URL belongs to, before anything in the request is read."""

from cachetools import LRUCache

from app.domain.access.actors import Actor, Role
from app.domain.errors import NotFound
from app.storage.access import owners
from app.storage.database import Db
from app.storage.experts import contributions

# An issued id never moves to another Project.
_owners: LRUCache[tuple[str, str], str] = LRUCache(10_000)


def names_owner(parameter: str) -> bool:
    return parameter == "project" or parameter in owners.path_tables()


async def enter(db: Db, actor: Actor, role: Role | None, parameter: str, value: str) -> str:
    """The Project that owns what a URL parameter names, if the actor has `role` in it."""
    noun = "Project" if parameter == "project" else owners.path_tables()[parameter][1]
    project = _owners.get((parameter, value)) or await owners.project_of(db, parameter, value)
    if project is None:
        raise NotFound(noun, value)
    if parameter != "project":
        _owners[parameter, value] = project
    if role is None and not (await contributions.get(db, value)).is_for(actor):
        # Only a Contribution opens without a role, and only to its recipient.
        role = "viewer"
    if role:
        actor.require(role, project, (noun, value))
    return project
