"""Users, groups and Project members."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.access.projects import ArchiveQuery
from app.domain.access.users import (
    Group,
    Member,
    Membership,
    NewGroup,
    NewUser,
    User,
    UserAmendment,
    UserGroup,
)
from app.domain.errors import NotFound
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.queries import paginate
from app.storage.tables.access import group_members, groups, members, users


async def add(db: Db, new: NewUser, author: str) -> User | None:
    """Return None when the key is taken."""
    statement = insert(users).values(**dict(new), author=author).on_conflict_do_nothing()
    row = (await db.execute(statement.returning(users))).mappings().first()
    return User.of(row) if row else None


async def get(db: Db, key: str) -> User:
    if row := (await db.execute(sa.select(users).filter_by(key=key))).mappings().first():
        return User.of(row)
    raise NotFound("user", key)


async def page(db: Db, query: ArchiveQuery) -> Page[User]:
    select = sa.select(users).filter_by(archived=query.archived)
    return await paginate(db, User.of, select, users.c.key, query)


async def amend(db: Db, key: str, amendment: UserAmendment) -> None:
    if changes := amendment.model_dump(exclude_unset=True):
        await db.execute(users.update().filter_by(key=key).values(changes))


async def add_group(db: Db, new: NewGroup, author: str) -> Group | None:
    """Return None when the key is taken."""
    statement = insert(groups).values(**dict(new), author=author).on_conflict_do_nothing()
    row = (await db.execute(statement.returning(groups))).mappings().first()
    return Group.of(row) if row else None


async def get_group(db: Db, key: str) -> Group:
    if row := (await db.execute(sa.select(groups).filter_by(key=key))).mappings().first():
        return Group.of(row)
    raise NotFound("group", key)


async def page_groups(db: Db, paging: Paging) -> Page[Group]:
    return await paginate(db, Group.of, sa.select(groups), groups.c.key, paging)


async def delete_group(db: Db, key: str) -> None:
    await db.execute(groups.delete().filter_by(key=key))


async def page_in_group(db: Db, group: str, paging: Paging) -> Page[User]:
    select = sa.select(users).join(group_members).where(group_members.c.group_key == group)
    return await paginate(db, User.of, select, users.c.key, paging)


async def page_groups_of(db: Db, user: str, paging: Paging) -> Page[UserGroup]:
    select = sa.select(groups, group_members.c.from_provider).join(group_members)
    select = select.where(group_members.c.user_key == user)
    return await paginate(db, UserGroup.of, select, groups.c.key, paging)


async def join_group(db: Db, group: str, user: str) -> bool:
    """Return False if the user had been put in the group by hand already."""
    statement = insert(group_members).values(group_key=group, user_key=user)
    upsert = statement.on_conflict_do_update(
        index_elements=["user_key", "group_key"],
        set_={"from_provider": False},
        where=group_members.c.from_provider,
    )
    return bool(await db.scalar(upsert.returning(sa.true())))


async def leave_group(db: Db, group: str, user: str) -> bool:
    """Return False if the user was not in the group."""
    statement = group_members.delete().filter_by(group_key=group, user_key=user)
    return bool(await db.scalar(statement.returning(sa.true())))


async def set_member(db: Db, project: str, membership: Membership, author: str) -> Member:
    holder = {"user_key": membership.user} if membership.user else {"group_key": membership.group}
    grant = {"role": membership.role, "author": author, "created_at": sa.func.now()}
    statement = insert(members).values(id=new_id("mem"), project=project, **holder, **grant)
    upsert = statement.on_conflict_do_update(index_elements=[*holder, "project"], set_=grant)
    return Member.of((await db.execute(upsert.returning(members))).mappings().one())


async def page_members(db: Db, project: str, paging: Paging) -> Page[Member]:
    select = sa.select(members).filter_by(project=project)
    return await paginate(db, Member.of, select, members.c.id, paging)


async def remove_members(db: Db, **where: str) -> list[Member]:
    removed = await db.execute(members.delete().filter_by(**where).returning(members))
    return [Member.of(row) for row in removed.mappings()]


async def memberships(db: Db, project: str, user: str) -> list[Member]:
    """List the user's own memberships, and those of their groups."""
    their_groups = sa.select(group_members.c.group_key).filter_by(user_key=user)
    is_theirs = (members.c.user_key == user) | members.c.group_key.in_(their_groups)
    select = sa.select(members).filter_by(project=project).where(is_theirs).order_by(members.c.id)
    return [Member.of(row) for row in (await db.execute(select)).mappings()]
