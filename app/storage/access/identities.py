"""The users that an identity provider knows, and the groups that it has put them in."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.access.identities import Identity
from app.domain.access.users import User
from app.storage.database import Db
from app.storage.queries import among
from app.storage.tables.access import group_members, users


async def lock(db: Db) -> None:
    """Make sign-ins take turns, or two first ones could each create a user."""
    await db.lock("identities")


async def find(db: Db, identity: Identity) -> User | None:
    select = sa.select(users).filter_by(issuer=identity.issuer, subject=identity.subject)
    row = (await db.execute(select)).mappings().first()
    return User.of(row) if row else None


async def with_email_outside(db: Db, issuer: str, email: str) -> list[User]:
    """List the users who have this email, and no account at `issuer`."""
    has_email = sa.func.lower(users.c.email.collate("C")) == email.lower()
    select = sa.select(users).where(has_email, users.c.issuer.is_distinct_from(issuer))
    return [User.of(row) for row in (await db.execute(select)).mappings()]


async def link(db: Db, user: User, identity: Identity) -> None:
    """The email and the name follow the provider, whenever it gives them."""
    known = {"email": identity.email or user.email, "name": identity.name or user.name}
    update = users.update().filter_by(key=user.key)
    await db.execute(update.values(issuer=identity.issuer, subject=identity.subject, **known))


async def unlink(db: Db, user: str) -> None:
    await db.execute(users.update().filter_by(key=user).values(issuer=None, subject=None))


async def join_groups(db: Db, user: str, groups: Collection[str]) -> list[str]:
    """Return those that the user was not in. A membership given by hand stays one."""
    rows = [{"user_key": user, "group_key": key, "from_provider": True} for key in groups]
    statement = insert(group_members).values(rows).on_conflict_do_nothing()
    return list(await db.scalars(statement.returning(group_members.c.group_key))) if rows else []


async def leave_other_groups(db: Db, user: str, kept: Collection[str]) -> list[str]:
    delete = group_members.delete().filter_by(user_key=user, from_provider=True)
    others = delete.where(~among(group_members.c.group_key, kept))
    return list(await db.scalars(others.returning(group_members.c.group_key)))
