"""Which Project owns the thing that a URL names."""

from functools import cache

import sqlalchemy as sa

from app.storage.database import Db
from app.storage.schema import metadata
from app.storage.tables.access import projects


@cache
def path_tables() -> dict[str, tuple[str, str]]:
    """Name the table and the noun for each URL parameter that holds an issued id."""
    named = (table for table in metadata.tables.values() if "path" in table.info)
    return {table.info["path"][0]: (table.name, table.info["path"][1]) for table in named}


async def project_of(db: Db, parameter: str, value: str) -> str | None:
    if parameter == "project":
        select = sa.select(projects.c.key).filter_by(key=value)
    else:
        table = metadata.tables[path_tables()[parameter][0]]
        select = sa.select(table.c.project).filter_by(id=value)
    project: str | None = await db.scalar(select)
    return project
