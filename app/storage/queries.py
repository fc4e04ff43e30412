"""What many queries share: matching a list of values, and paging."""

from collections.abc import Callable, Collection
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa

from app.domain.paging import Page, Paging, cursor_at
from app.storage.database import Db, Row

T = TypeVar("T")
Select: TypeAlias = sa.Select[*tuple[Any, ...]]


def among(column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
    """Match one array. `in_` would send a parameter for each value, and only 32,767 fit."""
    return column == sa.any_(sa.literal(list(values), sa.ARRAY(column.type, dimensions=1)))


async def paginate(
    db: Db,
    build: Callable[[Row], T],
    select: Select,
    by: sa.ColumnElement[Any],
    paging: Paging,
    *,
    newest_first: bool = False,
) -> Page[T]:
    """Read a page of a SELECT, ordered by one unique column of text or integers."""
    if (after := paging.after(by.type.python_type)) is not None:
        bound = sa.literal(after, sa.BigInteger if isinstance(after, int) else by.type)
        select = select.where(by < bound if newest_first else by > bound)
    select = select.order_by(by.desc() if newest_first else by).limit(paging.limit + 1)
    rows = (await db.execute(select)).mappings().all()
    page = rows[: paging.limit]
    cursor = cursor_at(page[-1][by.name]) if len(rows) > paging.limit else None
    return Page(items=[build(row) for row in page], next_cursor=cursor)
